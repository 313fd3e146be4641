#pragma once

#include <string>

namespace topicbridge::http {

struct Request {
  std::string method;
  std::string target;
  std::string authorization;
  std::string body;
};

struct Response {
  unsigned status = 200;
  std::string body;
  std::string contentType = "application/json";
};

}  // namespace topicbridge::http
