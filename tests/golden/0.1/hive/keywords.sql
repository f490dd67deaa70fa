CREATE TABLE `default`.`keywords` (
  `id` INT,
  `position_in_list` INT
)
COMMENT 'Imported by sqooner'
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
  'sqooner.source.position_in_list'='order',
  'sqooner.version'='1'
);
