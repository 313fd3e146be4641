<?xml version="1.0" encoding="UTF-8"?>
<!-- What the Spring example in docs/guides/jms-applications.md runs on. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>org.springframework.boot</groupId><artifactId>spring-boot-starter-parent</artifactId><version>3.5.16</version>
    <relativePath/>
  </parent>
  <groupId>topicbridge</groupId>
  <artifactId>test-spring</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>org.amqphub.spring</groupId><artifactId>amqp-10-jms-spring-boot-starter</artifactId><version>3.4.1</version></dependency>
  </dependencies>
</project>
