import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.zip.CRC32;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.util.Bytes;

/**
 * `load TABLE COLUMNS FILE...` puts files of Sqoop's text through a BufferedMutator each, keyed by
 * the first column. `sum TABLE` prints the number of cells and the sum of their checksums.
 */
public class MutatorLoad {
  public static void main(String[] args) throws Exception {
    try (Connection connection = ConnectionFactory.createConnection(HBaseConfiguration.create())) {
      TableName table = TableName.valueOf(args[1]);
      if (args[0].equals("sum")) sum(connection, table);
      else load(connection, table, Bytes.toByteArrays(args[2].split(",")), Arrays.copyOfRange(args, 3, args.length));
    }
    System.exit(0);
  }

  static void load(Connection connection, TableName table, byte[][] columns, String[] files) throws Exception {
    byte[] family = Bytes.toBytes("f");
    List<Callable<Void>> tasks = new ArrayList<>();
    for (String file : files)
      tasks.add(() -> {
        try (BufferedMutator mutator = connection.getBufferedMutator(table); var lines = Files.newBufferedReader(Path.of(file))) {
          for (String line; (line = lines.readLine()) != null; ) {
            String[] values = line.split(",");
            Put put = new Put(Bytes.toBytes(values[0]));
            for (int i = 1; i < values.length; i++)
              if (!values[i].equals("null")) put.addColumn(family, columns[i], Bytes.toBytes(values[i]));
            mutator.mutate(put);
          }
        }
        return null;
      });
    connection.getRegionLocator(table).getAllRegionLocations();
    long began = System.nanoTime();
    for (Future<Void> done : Executors.newFixedThreadPool(files.length).invokeAll(tasks)) done.get();
    System.out.printf("BufferedMutator without its start-up: %.2f s%n", (System.nanoTime() - began) / 1e9);
  }

  static void sum(Connection connection, TableName name) throws Exception {
    long cells = 0, sum = 0;
    try (Table table = connection.getTable(name); ResultScanner rows = table.getScanner(new Scan())) {
      for (Result row : rows)
        for (Cell cell : row.rawCells()) {
          CRC32 checksum = new CRC32();
          checksum.update(Bytes.add(CellUtil.cloneRow(cell), CellUtil.cloneQualifier(cell), CellUtil.cloneValue(cell)));
          cells++;
          sum += checksum.getValue();
        }
    }
    System.out.println(cells + "\t" + sum);
  }
}
