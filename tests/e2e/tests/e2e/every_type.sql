-- Every column type. Rows 1 to 4 hold values that Sqoop gets right, row 5 is NULL throughout.
CREATE TABLE every_type (
  id INT PRIMARY KEY, flag TINYINT(1), one_bit BIT(1),
  tiny TINYINT, tiny_u TINYINT UNSIGNED, small SMALLINT, small_u SMALLINT UNSIGNED,
  medium MEDIUMINT, medium_u MEDIUMINT UNSIGNED, whole INT, whole_u INT UNSIGNED,
  big BIGINT, big_u BIGINT UNSIGNED, filled INT(5) ZEROFILL, y YEAR,
  money DECIMAL(10, 2), units DECIMAL(20, 0), wide DECIMAL(65, 30), filled_money DECIMAL(6, 2) ZEROFILL,
  f FLOAT, d DOUBLE, day DATE, clock TIME, dt DATETIME, dt6 DATETIME(6), ts TIMESTAMP(3) NULL,
  c CHAR(10), v VARCHAR(50), exact VARCHAR(50) COLLATE utf8mb4_bin, latin VARCHAR(20) CHARACTER SET latin1,
  tiny_text TINYTEXT, body TEXT, medium_text MEDIUMTEXT, long_text LONGTEXT,
  e ENUM('a', 'b c'), s SET('x', 'y'), j JSON,
  b BINARY(3), vb VARBINARY(10), tiny_blob TINYBLOB, data BLOB, medium_blob MEDIUMBLOB, long_blob LONGBLOB,
  g GEOMETRY
) CHARACTER SET utf8mb4;

INSERT INTO every_type VALUES
(1, 1, 1, 127, 255, 32767, 65535, 8388607, 16777215, 2147483647, 4294967295,
 9223372036854775807, 9223372036854775807, 42, 2155,
 99999999.99, 99999999999999999999, CONCAT(REPEAT('9', 35), '.', REPEAT('9', 30)), 1.5,
 1.5, 1.7976931348623157e308, '9999-12-31', '23:59:59', '9999-12-31 23:59:59', '2024-01-15 12:00:00.123456',
 '2038-01-18 03:14:07.500', 'char', 'épée 药水 🕶️', 'Exact', 'größe €', 't', 'text', 'm', 'l',
 'b c', 'x', '{"k": "药"}', X'0aff00', X'01', X'02', X'0304', X'05', X'06', POINT(1, 2)),
(2, 0, 0, -128, 0, -32768, 0, -8388608, 0, -2147483648, 0, -9223372036854775808, 0, 0, 1901,
 -0.05, -1, '0.000000000000000000000000000001', 0,
 -0.00015, 1e7, '1000-01-01', '00:00:00', '1000-01-01 00:00:00', '1969-12-31 23:59:59.000100',
 '1971-01-01 00:00:00', '', '', '', '', '', '', '', '', 'a', '', '[]', X'000000', X'00', X'00', X'00', X'00', X'00',
 POINT(0, 0)),
(3, 1, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 1, 2020, 0, 0, 0, 9999.99,
 0, 0.001, '2024-02-29', '03:04:05', '2020-01-02 03:04:05', '2020-01-02 03:04:05', '2020-01-02 03:04:05',
 'a,b', 'it''s "so"', 'back\\slash\\', 'a|b;c', 'tab\there', 'two\nlines', CONCAT('one', CHAR(1), 'byte'), '\\N',
 'a', 'x,y', '{"a": [1, "b\\n"]}', X'2c0a5c', X'22', X'27', X'09', X'0d', X'01', POINT(-1, 1e10)),
(4, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2000, 12.3, 7, -1.5, 1,
 1e20, 0.1e0 + 0.2e0, '1970-01-01', '12:00:00', '1970-01-01 00:00:00', '2000-02-29 00:00:00.9', '2001-09-09 01:46:40',
 ' lead', 'trail ', '"', '''', ',', '\n', '\\', CONCAT('nul', CHAR(0), 'byte'), 'a', 'y', '1',
 X'ffffff', X'ff', X'ff', X'ff', X'ff', X'ff', POINT(3, 4));
INSERT INTO every_type (id) VALUES (5);
