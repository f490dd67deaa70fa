import java.util.List;
import java.util.function.Consumer;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.security.User;
import org.apache.hadoop.hbase.security.token.ClientTokenUtil;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.security.token.Token;

/** HBase's own Java client. Requests are `VERB TABLE [ARGUMENT...]`. */
public class HBaseShell extends Shell {
  private Connection connection;

  public static void main(String[] args) throws Exception {
    new HBaseShell().serve();
  }

  @Override
  void answer(String request, Consumer<Object> print) throws Exception {
    if (connection == null) connection = ConnectionFactory.createConnection(HBaseConfiguration.create());
    String[] words = request.split(" ");
    if (words[0].equals("token")) {
      User user = User.getCurrent();
      ClientTokenUtil.obtainAndCacheToken(connection, user);
      for (Token<?> token : user.getTokens()) addToken(words[1], token);
      return;
    }
    TableName name = TableName.valueOf(words[1]);
    try (Admin admin = connection.getAdmin()) {
      switch (words[0]) {
        case "namespace" -> admin.createNamespace(NamespaceDescriptor.create(words[1]).build());
        case "create" -> admin.createTable(TableDescriptorBuilder.newBuilder(name)
            .setColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(Bytes.toBytes(words[2])).setMaxVersions(3).build())
            .build());
        case "exists" -> print.accept(admin.tableExists(name));
        case "disable" -> admin.disableTable(name);
        case "drop" -> {
          if (!admin.tableExists(name)) return;
          admin.disableTable(name);
          admin.deleteTable(name);
        }
        case "regions" -> admin.getRegions(name).forEach(region -> print.accept(Bytes.toStringBinary(region.getStartKey())));
        case "split" -> admin.splitRegionAsync(admin.getRegions(name).get(0).getRegionName(), Bytes.toBytes(words[2])).get();
        case "move" -> moveRegions(admin, name);
        case "cells" -> printCells(name, print);
        default -> throw new IllegalArgumentException(request);
      }
    }
  }

  /** Each to the other server. */
  private void moveRegions(Admin admin, TableName name) throws Exception {
    for (HRegionLocation place : connection.getRegionLocator(name).getAllRegionLocations()) {
      List<ServerName> others = admin.getRegionServers().stream().filter(server -> !server.equals(place.getServerName())).toList();
      if (!place.getRegion().isSplit()) admin.move(place.getRegion().getEncodedNameAsBytes(), others.get(0));
    }
  }

  private void printCells(TableName name, Consumer<Object> print) throws Exception {
    try (Table table = connection.getTable(name); ResultScanner rows = table.getScanner(new Scan())) {
      for (Result row : rows)
        for (Cell cell : row.rawCells())
          print.accept(Bytes.toString(CellUtil.cloneRow(cell)) + " " + Bytes.toString(CellUtil.cloneFamily(cell))
              + ":" + Bytes.toString(CellUtil.cloneQualifier(cell)) + "=" + Bytes.toString(CellUtil.cloneValue(cell)));
    }
  }
}
