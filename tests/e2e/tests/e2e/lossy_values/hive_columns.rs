//! The files of a Hive table hold every column in its position.

use sqooner_testbed::{Python, Run};

use crate::support::*;

/// Prints each file's column names, and then each row's values.
const PRINT_FILES: &str = "
import pathlib, sys, fastavro, pyarrow.parquet
for path in sorted(pathlib.Path(sys.argv[1]).glob('part-*')):
    with path.open('rb') as file:
        rows = list(fastavro.reader(file)) if path.suffix == '.avro' else pyarrow.parquet.read_table(file).to_pylist()
    for row in rows:
        print(','.join(row), ','.join(str(value) for value in row.values()))
";

#[test]
fn columns_without_a_source_are_null_in_their_positions() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, b TEXT, changed DATETIME); INSERT INTO t VALUES (1, 'x', '2020-01-01'), (2, 'y', NULL)";
    let columns = "(list ARRAY<STRUCT<p:DECIMAL(9, 2), q:STRING>>, id INT, a INT, created TIMESTAMP, price DECIMAL(9, 2),
        pairs MAP<STRING, ARRAY<INT>>, b STRING, code VARCHAR(3))";
    on_both_hives(setup, |case| {
        for format in ["parquet", "avro"] {
            case.sql("UPDATE t SET b = 'y', changed = '2020-01-01' WHERE id = 2");
            case.hql(&format!(
                "CREATE TABLE {format} {} STORED AS {format}",
                columns.replace('\n', "")
            ));
            let flags = format!("--table t -m 1 --columns id,b --hive-table {format} --validate");
            case.hive_import(&flags).succeeds();
            case.sql("UPDATE t SET b = 'z', changed = '2022-01-01' WHERE id = 2");
            case.hive_import(&format!("{flags} --incremental lastmodified --check-column changed --last-value 2021-01-01 --merge-key id"))
                .succeeds();
            assert_eq!(
                case.hql(&format!("SELECT * FROM {format}")),
                ["NULL|1|NULL|NULL|NULL|NULL|x|NULL", "NULL|2|NULL|NULL|NULL|NULL|z|NULL"]
            );

            let local_copy = case.path(format);
            let directory = format!("{}/{format}", case.warehouse());
            HDFS.fs(&["-get", &directory, local_copy.to_str().unwrap()]).unwrap();
            let printed = Python::fetch()
                .unwrap()
                .command()
                .args(["-c", PRINT_FILES])
                .arg(local_copy)
                .run()
                .unwrap();
            let names = "list,id,a,created,price,pairs,b,code";
            assert_eq!(
                sorted(printed.lines()),
                [
                    format!("{names} None,1,None,None,None,None,x,None"),
                    format!("{names} None,2,None,None,None,None,z,None")
                ]
            );
        }
    });
}
