/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `sqooner_jobs` (
  `name` varbinary(200) NOT NULL,
  `definition` longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_ai_ci NOT NULL,
  `mark` longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_ai_ci,
  `pending` longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_ai_ci,
  `runs` bigint NOT NULL,
  PRIMARY KEY (`name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `sqooner_jobs` VALUES (0x62795F64617465,'{\"version\":1,\"value\":{\"tool\":\"import\",\"arguments\":[\"--connect=jdbc:mysql://127.0.0.1:@PORT@/@DATABASE@?useSSL=false\",\"--username=etl\",\"--incremental=lastmodified\",\"--append\",\"--table=by_date\",\"--check-column=checked\",\"--target-dir=file://@ROOT@/by_date\",\"--num-mappers=1\",\"--report=@ROOT@/r.json\"]}}','{\"version\":1,\"value\":{\"mode\":\"lastmodified\",\"column\":\"checked\",\"last\":\"2020-01-01\",\"floor\":\"2019-12-30\",\"checkpoint\":[\"2020-01-01\",1799418953],\"gaps\":[],\"seen\":\"Eg6ykBp/jhk=\",\"has_seen_unvalued\":true,\"overwritten\":null}}',NULL,1);
INSERT INTO `sqooner_jobs` VALUES (0x62795F6461746574696D65,'{\"version\":1,\"value\":{\"tool\":\"import\",\"arguments\":[\"--connect=jdbc:mysql://127.0.0.1:@PORT@/@DATABASE@?useSSL=false\",\"--username=etl\",\"--incremental=lastmodified\",\"--merge-key=id\",\"--table=by_datetime\",\"--check-column=checked\",\"--target-dir=file://@ROOT@/by_datetime\",\"--num-mappers=1\",\"--report=@ROOT@/r.json\"]}}','{\"version\":1,\"value\":{\"mode\":\"lastmodified\",\"column\":\"checked\",\"last\":\"2020-01-01 10:00:00.0\",\"floor\":\"2020-01-01 08:59:59.0\",\"checkpoint\":[\"2020-01-01 10:00:00.0\",1799418953],\"gaps\":[],\"seen\":\"+G9Z0rfvCEHgcwm/u+hduMbVi5AVsBHA\",\"has_seen_unvalued\":true,\"overwritten\":null}}',NULL,1);
INSERT INTO `sqooner_jobs` VALUES (0x62795F646563696D616C,'{\"version\":1,\"value\":{\"tool\":\"import\",\"arguments\":[\"--connect=jdbc:mysql://127.0.0.1:@PORT@/@DATABASE@?useSSL=false\",\"--username=etl\",\"--incremental=append\",\"--table=by_decimal\",\"--check-column=checked\",\"--target-dir=file://@ROOT@/by_decimal\",\"--num-mappers=1\",\"--report=@ROOT@/r.json\"]}}','{\"version\":1,\"value\":{\"mode\":\"append\",\"column\":\"checked\",\"last\":\"2.25\",\"floor\":null,\"checkpoint\":[\"2.25\",1799418954],\"gaps\":[],\"seen\":\"zw+6Vw/q9xl4vXLXSSOA73i9ctdJI4Dv\",\"has_seen_unvalued\":true,\"overwritten\":null}}',NULL,1);
INSERT INTO `sqooner_jobs` VALUES (0x62795F646F75626C65,'{\"version\":1,\"value\":{\"tool\":\"import\",\"arguments\":[\"--connect=jdbc:mysql://127.0.0.1:@PORT@/@DATABASE@?useSSL=false\",\"--username=etl\",\"--incremental=append\",\"--table=by_double\",\"--check-column=checked\",\"--target-dir=file://@ROOT@/by_double\",\"--num-mappers=1\",\"--report=@ROOT@/r.json\"]}}','{\"version\":1,\"value\":{\"mode\":\"append\",\"column\":\"checked\",\"last\":\"0.125\",\"floor\":null,\"checkpoint\":[\"0.125\",1799418954],\"gaps\":[],\"seen\":\"wpGR37I0Z6MRhBqPNvBYpg==\",\"has_seen_unvalued\":true,\"overwritten\":null}}',NULL,1);
INSERT INTO `sqooner_jobs` VALUES (0x62795F6964,'{\"version\":1,\"value\":{\"tool\":\"import\",\"arguments\":[\"--connect=jdbc:mysql://127.0.0.1:@PORT@/@DATABASE@?useSSL=false\",\"--username=etl\",\"--table=by_id\",\"--incremental=append\",\"--check-column=id\",\"--target-dir=file://@ROOT@/by_id\",\"--num-mappers=1\",\"--report=@ROOT@/r.json\"]}}','{\"version\":1,\"value\":{\"mode\":\"append\",\"column\":\"id\",\"last\":\"6\",\"floor\":\"6\",\"checkpoint\":[\"6\",1799418952],\"gaps\":[[-9223372036854775808,0],[2,2],[4,5]],\"seen\":\"\",\"has_seen_unvalued\":true,\"overwritten\":null}}',NULL,1);
INSERT INTO `sqooner_jobs` VALUES (0x62795F74696D657374616D70,'{\"version\":1,\"value\":{\"tool\":\"import\",\"arguments\":[\"--connect=jdbc:mysql://127.0.0.1:@PORT@/@DATABASE@?useSSL=false\",\"--username=etl\",\"--incremental=lastmodified\",\"--append\",\"--table=by_timestamp\",\"--check-column=checked\",\"--target-dir=file://@ROOT@/by_timestamp\",\"--num-mappers=1\",\"--report=@ROOT@/r.json\"]}}','{\"version\":1,\"value\":{\"mode\":\"lastmodified\",\"column\":\"checked\",\"last\":\"2020-01-01 10:00:00.25\",\"floor\":\"2020-01-01 09:00:00.249\",\"checkpoint\":[\"2020-01-01 10:00:00.25\",1799418953],\"gaps\":[],\"seen\":\"H15gFX0zfIM=\",\"has_seen_unvalued\":true,\"overwritten\":null}}',NULL,1);
INSERT INTO `sqooner_jobs` VALUES (0x7461626C6573,'{\"version\":1,\"value\":{\"tool\":\"list-tables\",\"arguments\":[\"--connect=jdbc:mysql://127.0.0.1:@PORT@/@DATABASE@?useSSL=false\",\"--username=etl\"]}}',NULL,NULL,0);
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `sqooner_migrations` (
  `version` bigint NOT NULL,
  `description` text NOT NULL,
  `installed_on` timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP,
  `success` tinyint(1) NOT NULL,
  `checksum` blob NOT NULL,
  `execution_time` bigint NOT NULL,
  PRIMARY KEY (`version`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `sqooner_migrations` VALUES (1,'jobs','2027-01-08 14:35:52',1,0xE63CF486B2CCD42DBC305AF637480DB9D65B3C254BC0E8B72A9CA336CBD51E54A7781E523F51F01E1A2C2B7416DAA482,27025336);
INSERT INTO `sqooner_migrations` VALUES (2,'jobs','2027-01-08 14:35:52',1,0x5CCE68E7EEF0D4EAD78DD4D945101A61073B265A181929FBF74FEA2DD5719DB8BB202F3FFD6912954A5D8AEB5A175BE0,24090613);
INSERT INTO `sqooner_migrations` VALUES (3,'jobs','2027-01-08 14:35:52',1,0x98ED4BB17FDD0C9951C46CC5A566467A6650AA2B8A44AD90F1DC4853C90C1B97FF85255C71EDD93C247083E512252F9F,30767032);
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `sqooner_runs` (
  `job` varbinary(200) NOT NULL,
  `number` bigint NOT NULL,
  `started` varchar(30) NOT NULL,
  `seconds` double DEFAULT NULL,
  `outcome` varchar(30) NOT NULL,
  `row_count` bigint DEFAULT NULL,
  `mark` longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_ai_ci,
  `error` longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_ai_ci,
  PRIMARY KEY (`job`,`number`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `sqooner_runs` VALUES (0x62795F64617465,1,'2027-01-08T14:35:53Z',0.105,'succeeded',2,'2020-01-01',NULL);
INSERT INTO `sqooner_runs` VALUES (0x62795F6461746574696D65,1,'2027-01-08T14:35:53Z',0.12,'succeeded',4,'2020-01-01 10:00:00.0',NULL);
INSERT INTO `sqooner_runs` VALUES (0x62795F646563696D616C,1,'2027-01-08T14:35:53Z',0.095,'succeeded',3,'2.25',NULL);
INSERT INTO `sqooner_runs` VALUES (0x62795F646F75626C65,1,'2027-01-08T14:35:54Z',0.089,'succeeded',2,'0.125',NULL);
INSERT INTO `sqooner_runs` VALUES (0x62795F6964,1,'2027-01-08T14:35:52Z',0.108,'succeeded',3,'6',NULL);
INSERT INTO `sqooner_runs` VALUES (0x62795F74696D657374616D70,1,'2027-01-08T14:35:53Z',0.113,'succeeded',2,'2020-01-01 10:00:00.25',NULL);
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `sqooner_submissions` (
  `id` varbinary(200) NOT NULL,
  `tenant` varbinary(200) NOT NULL,
  `number` bigint NOT NULL,
  `tool` varchar(30) NOT NULL,
  `state` varchar(30) NOT NULL,
  `submitted` varchar(30) NOT NULL,
  `definition` longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_ai_ci NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `tenant` (`tenant`,`number`),
  UNIQUE KEY `tenant_2` (`tenant`,`state`,`number`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
