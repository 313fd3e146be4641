<?xml version="1.0" encoding="UTF-8"?>
<!-- IBM's MQ classes, to check RFH2 headers against. They are under IBM's terms, so scripts/test fetches them only
     with TOPICBRIDGE_IBM_JAR=1, and they are never shipped. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>topicbridge</groupId>
  <artifactId>test-ibm-mq</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>com.ibm.mq</groupId><artifactId>com.ibm.mq.allclient</artifactId><version>9.4.3.0</version></dependency>
  </dependencies>
</project>
