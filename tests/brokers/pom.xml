<?xml version="1.0" encoding="UTF-8"?>
<!-- The Kafka server that the tests run. scripts/fetch-jars copies it into a cache. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>topicbridge</groupId>
  <artifactId>test-brokers</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <properties>
    <!-- Not 4.0.0, which dropped protocol versions that Debian's librdkafka looks for. -->
    <kafka.version>4.1.1</kafka.version>
  </properties>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>${kafka.version}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
