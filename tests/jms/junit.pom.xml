<?xml version="1.0" encoding="UTF-8"?>
<!-- What runs the JMS suite. Its JMS client is the one in tests/brokers/artemis.pom.xml. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>topicbridge</groupId>
  <artifactId>test-junit</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>org.junit.platform</groupId><artifactId>junit-platform-console-standalone</artifactId><version>1.14.4</version></dependency>
  </dependencies>
</project>
