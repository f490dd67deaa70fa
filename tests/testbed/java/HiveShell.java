import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStoreClient;
import org.apache.hadoop.hive.metastore.IMetaStoreClient;
import org.apache.hadoop.hive.metastore.api.Database;
import org.apache.hadoop.hive.metastore.api.Partition;
import org.apache.hadoop.hive.metastore.api.Table;
import org.apache.hadoop.hive.ql.Driver;
import org.apache.hadoop.hive.ql.metadata.Hive;
import org.apache.hadoop.hive.ql.session.SessionState;
import org.apache.hadoop.security.token.Token;

/** Runs statements through Hive's own Driver: DDL, and SELECTs that need no job. */
public class HiveShell extends Shell {
  private final HiveConf conf = new HiveConf(SessionState.class);

  public static void main(String[] args) throws Exception {
    new HiveShell().serve();
  }

  @Override
  void answer(String request, Consumer<Object> print) throws Exception {
    if (SessionState.get() == null) SessionState.start(conf);
    for (String sql : request.split(";")) run(sql.trim(), print);
  }

  private void run(String sql, Consumer<Object> print) throws Exception {
    if (sql.startsWith("SET ")) {
      String[] setting = sql.substring(4).split("=");
      conf.set(setting[0], setting[1]);
      return;
    }
    if (sql.startsWith("TRANSACTIONAL ")) {
      makeTransactional(sql.substring(14).split("\\."));
      return;
    }
    if (sql.startsWith("TOKEN ")) {
      Token<?> token = new Token<>();
      token.decodeFromUrlString(Hive.get(conf).getMSC().getDelegationToken("nn", "nn"));
      addToken(sql.substring(6), token);
      return;
    }
    if (sql.startsWith("CATALOG ")) {
      askCatalog(sql.substring(8).split(" "), print);
      return;
    }
    Driver driver = new Driver(new HiveConf(conf));
    try {
      Object outcome = driver.run(sql); // 2.3 returns failures, 4.0 throws them
      if (outcome.toString().matches("(?s)\\(responseCode = [^0].*")) throw new Exception(outcome.toString());
      for (List<Object> rows = new ArrayList<>(); driver.getResults(rows); rows.clear()) rows.forEach(print);
    } finally {
      driver.close();
    }
  }

  /**
   * Hive 4 has no statements for catalogs. {@code NAME CREATE DATABASE LOCATION} creates one with a
   * database, and {@code NAME PARTITIONS DATABASE TABLE} prints the locations of a table's partitions.
   */
  private void askCatalog(String[] words, Consumer<Object> print) throws Exception {
    HiveConf catalogConf = new HiveConf(conf);
    catalogConf.set("metastore.catalog.default", words[0]);
    IMetaStoreClient metastore = new HiveMetaStoreClient(catalogConf);
    try {
      if (words[1].equals("CREATE")) {
        Class<?> catalogClass = Class.forName("org.apache.hadoop.hive.metastore.api.Catalog");
        Object catalog = catalogClass.getConstructor(String.class, String.class).newInstance(words[0], words[3]);
        IMetaStoreClient.class.getMethod("createCatalog", catalogClass).invoke(metastore, catalog);
        metastore.createDatabase(new Database(words[2], "", words[3] + "/" + words[2], new HashMap<>()));
      } else {
        for (Partition partition : metastore.listPartitions(words[2], words[3], (short) -1)) {
          print.accept(partition.getSd().getLocation());
        }
      }
    } finally {
      metastore.close();
    }
  }

  /** Hive 4's driver would need the metastore's lock tables for this. */
  private void makeTransactional(String[] name) throws Exception {
    IMetaStoreClient metastore = Hive.get(conf).getMSC();
    Table table = Hive.get(conf).getTable(name[0], name[1]).getTTable();
    metastore.dropTable(name[0], name[1]);
    table.setTableType("MANAGED_TABLE");
    table.setParameters(new HashMap<>(Map.of("transactional", "true")));
    table.getSd().unsetLocation();
    Table._Fields id = Table._Fields.findByName("id");
    if (id != null) {
      table.setFieldValue(id, null);
      Class.forName("org.apache.hadoop.hive.metastore.HiveMetaStoreClient")
          .getMethod("setProcessorCapabilities", String[].class)
          .invoke(null, (Object) new String[] {"EXTWRITE", "EXTREAD", "HIVEBUCKET2", "HIVEFULLACIDWRITE"});
    }
    metastore.createTable(table);
  }
}
