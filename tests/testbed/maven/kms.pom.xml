<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>testbed</groupId><artifactId>kms</artifactId><version>1</version><packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>org.apache.hadoop</groupId><artifactId>hadoop-kms</artifactId><version>3.5.0</version></dependency>
  </dependencies>
</project>
