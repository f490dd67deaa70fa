CREATE TABLE `default`.`daily` (
  `id` INT,
  `label` STRING
)
COMMENT 'Imported by sqooner'
PARTITIONED BY (
  `day` STRING
)
ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe'
WITH SERDEPROPERTIES (
  'escape.delim'='\\',
  'field.delim'='\001',
  'line.delim'='\012',
  'serialization.escape.crlf'='true',
  'serialization.format'='\001',
  'serialization.null.format'='\\N'
)
STORED AS TEXTFILE
TBLPROPERTIES (
  'sqooner.version'='1'
);
