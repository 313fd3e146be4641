#include <arpa/inet.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <list>

#include "adapters/admin/http/routes.h"
#include "mappings/read/yaml_tree.h"
#include "mappings/text/text.h"
#include "tests/brokers/broker.h"
#include "tests/system/bus_fixture.h"

namespace topicbridge::test {
namespace {

namespace json = boost::json;

// A bare connection to the admin port.
class Socket {
 public:
  explicit Socket(std::uint16_t port) : descriptor_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const sockaddr_in address{
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (connect(descriptor_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
      throw std::runtime_error("cannot connect");
  }
  ~Socket() { close(descriptor_); }
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;

  void send(const std::string& bytes) const { ::send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL); }
  // All that comes until the gateway closes it.
  [[nodiscard]] std::string answer() const {
    std::string text;
    std::array<char, 4096> block{};
    for (pollfd readable{descriptor_, POLLIN, 0}; poll(&readable, 1, 90'000) == 1;) {
      const ssize_t count = read(descriptor_, block.data(), block.size());
      if (count <= 0) return text;
      text.append(block.data(), static_cast<size_t>(count));
    }
    return "still open";
  }

 private:
  int descriptor_;
};

class HttpApi : public BusProcess {
 protected:
  void SetUp() override {
    run();
    mqsc("DEFINE QLOCAL(Q)\nDEFINE SUB(S) TOPICSTR('a b/#') DEST(Q)");
  }

  // The answer's JSON, with its status added.
  json::value curl(const std::string& options, const std::string& target, const std::string& login = "") {
    const std::string out = must(
        fmt::format(R"(curl -sS -w '\n%{{http_code}}' {} {} 'http://127.0.0.1:{}{}')",
                    login.empty() ? "-H \"Authorization: Bearer $(cat data/admin.token)\"" : "-u " + login,
                    options, gateway.adminPort(), target));
    const size_t last = out.rfind('\n');
    json::object answer =
        out.starts_with('{') ? json::parse(out.substr(0, last)).as_object() : json::object();
    answer["status"] = std::stoi(out.substr(last + 1));
    return answer;
  }
  json::value post(const std::string& target, const std::string& login = "") {
    return curl("-X POST", target, login);
  }
  static std::string unitOf(const json::value& got) {
    return fmt::format("/api/units/{}", got.at("unit").as_string().c_str());
  }
  [[nodiscard]] std::string bearer() const {
    return "Authorization: Bearer " + contentsOf(gateway.folder().path() / "data/admin.token").substr(0, 48) +
           "\r\n";
  }
};

TEST_F(HttpApi, CurlPublishesGetsAndCommits) {
  EXPECT_EQ(
      curl("-d one",
           "/api/topics/a%20b/c+d?property=n=5&correlation_id=x+y&reply_to=r&priority=3&expiry=1h&key=k")
          .at("accepted"),
      1);
  EXPECT_EQ(
      curl("-H 'Transfer-Encoding: chunked' -d two", "/api/queues/Q/messages?persistent=no").at("accepted"),
      1);
  EXPECT_EQ(curl("", "/api/queues/Q/messages").at_pointer("/messages/1/persistent"), false);

  const json::value got = post("/api/queues/Q/get?correlation_id=x%20y&limit=5");
  json::object message = got.at_pointer("/messages/0").as_object();
  EXPECT_GT(message.at("expires").as_int64(), message.at("timestamp").as_int64() + 3'500'000);
  for (const char* varies : {"sequence", "time", "id", "timestamp", "expires"})
    EXPECT_EQ(message.erase(varies), 1);
  EXPECT_EQ(
      message,
      json::parse(
          R"({"topic": "a b/c+d", "key": "k", "correlation_id": "x y", "reply_to": "r", "persistent": true,
      "priority": 3, "backout_count": 0, "properties": [{"name": "n", "value": 5, "type": "long"}], "body": "one"})"));
  EXPECT_EQ(post(unitOf(got) + "/backout").at("backed_out"), 1);
  EXPECT_EQ(post(unitOf(got) + "/commit").at("reason"), 2003);

  EXPECT_EQ(post(unitOf(post("/api/queues/Q/get?limit=5")) + "/commit?count=1").at("committed"), 1);
  EXPECT_EQ(post("/api/queues/Q/get?lease=1s").at_pointer("/messages/0/body"), "two");
  const json::value lapsed = post("/api/queues/Q/get?wait=1m");
  EXPECT_EQ(lapsed.at_pointer("/messages/0/backout_count"), 1);
  post(unitOf(lapsed) + "/backout");
  EXPECT_EQ(curl("-X DELETE", "/api/queues/Q/messages?through=99").at("removed"), 1);
  EXPECT_EQ(post("/api/queues/Q/get?wait=10ms").at("messages"), json::array());
}

TEST_F(HttpApi, AClientThatGivesUpWaitingTakesNothing) {
  {
    const Socket waiting(gateway.adminPort());
    waiting.send("POST /api/queues/Q/get?wait=1h HTTP/1.1\r\n" + bearer() + "\r\n");
    ASSERT_TRUE(shows("DISPLAY QSTATUS(Q)", "IPPROCS(1)"));
  }
  ASSERT_TRUE(shows("DISPLAY QSTATUS(Q)", "IPPROCS(0)"));
  EXPECT_EQ(must("echo kept | tb put Q; tb get Q"), "kept\n");
}

TEST_F(HttpApi, ATiedUnitOutlastsARequestWithABody) {
  must("echo x | tb put Q");
  const Socket consumer(gateway.adminPort());
  consumer.send("POST /api/queues/Q/get?tie HTTP/1.1\r\nContent-Length: 2\r\n" + bearer() + "\r\n{}" +
                "GET /api/queues/Q/messages HTTP/1.1\r\nConnection: close\r\n" + bearer() + "\r\n");
  EXPECT_THAT(consumer.answer(), testing::EndsWith(R"({"messages":[]})"));
}

TEST_F(HttpApi, MistakesAreRefusedWithCauseAndFix) {
  const std::vector<std::tuple<std::string, int, std::string>> cases{
      {"/api/queues/Q/get?corelation_id=x", 400, "write `correlation_id`"},
      {"/api/queues/Q/get?wait=2h", 400, "up to 1h"},
      {"/api/queues/Q/get?limit=0", 400, "from 1 to 1000"},
      {"/api/queues/NONE/get", 404, "2085"},
      {"/api/topics/t?priority=10", 400, "from 0 to 9"},
      {"/api/topics/t?property=JMSPriority=x", 400, "digit"},
      {"/api/topics/t%00", 400, "2425"},
      {"/api/topics/" + std::string(10241, 't'), 400, "10240 bytes"},
      {"/api/users/ann", 400, "JSON object"},
      {"/api/status", 405, "use GET"}};
  for (const auto& [target, status, piece] : cases) {
    const json::value answer = post(target);
    EXPECT_EQ(answer.at("status"), status) << target;
    EXPECT_THAT(json::serialize(answer), HasSubstr(piece));
  }
  EXPECT_EQ(post("/api/topics/" + std::string(10240, 't')).at("status"), 200);
}

TEST_F(HttpApi, AUserSubscribesWithinItsAuthority) {
  must("echo pw | tb user add ann && tb setmqaut -t topic -n 'open/#' -p ann +sub");
  const auto subscribe = [&](const std::string& body) {
    return curl("-X PUT -d '" + body + "'", "/api/subscriptions/mine", "ann:pw");
  };
  EXPECT_EQ(subscribe(R"({"topic": "secret/#"})").at("reason"), 2035);
  EXPECT_EQ(subscribe(R"({"topic": "#", "selector": "n >"})").at("reason"), 2459);
  const std::string queue(subscribe(R"({"topic": "#"})").at("queue").as_string());
  must("echo hidden | tb pub secret/x; echo seen | tb pub open/x");
  EXPECT_EQ(must("TOPICBRIDGE_PASSWORD=pw tb get -u ann " + queue), "seen\n");
  for (const char* target : {"/api/status", "/api/users", "/api/mqsc"})
    EXPECT_EQ(curl("", target, "ann:pw").at("status"), 403);
  EXPECT_EQ(post("/api/mqsc", "ann:pw").at("reason"), 2035);
  EXPECT_THAT(gateway.shell("tb user remove ann").err, HasSubstr("has subscriptions"));
  EXPECT_EQ(curl("-X DELETE", "/api/subscriptions/S", "ann:pw").at("reason"), 2428);
  EXPECT_EQ(curl("-X DELETE", "/api/subscriptions/mine", "ann:pw").at("status"), 200);
}

TEST_F(HttpApi, FailedLoginsLockOutOnlyThatUser) {
  must("echo pw | tb user add ann && echo pw | tb user add bob");
  for (const char* login : {":", "nobody:pw"}) EXPECT_EQ(post("/api/topics/t", login).at("status"), 401);
  EXPECT_EQ(post("/api/topics/t", "ann:pw").at("status"), 403);
  for (unsigned count = 0; count < Logins::maxFailuresPerUser; ++count)
    EXPECT_EQ(post("/api/topics/t", "ann:guess").at("status"), 401);
  EXPECT_EQ(post("/api/topics/t", "ann:pw").at("status"), 429);
  EXPECT_EQ(post("/api/topics/t", "bob:pw").at("status"), 403);
  EXPECT_EQ(post("/api/topics/t").at("status"), 200);
  EXPECT_THAT(gateway.log(), AllOf(HasSubstr("ann from 127.0.0.1: refused: log in"), Not(HasSubstr("guess")),
                                   Not(HasSubstr("nobody"))));
}

TEST_F(HttpApi, SizesAreRefusedBeforeTheyAreRead) {
  const std::string put = "POST /api/queues/Q/messages HTTP/1.1\r\nConnection: close\r\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {put + "Content-Length: 104857600\r\n\r\n", "401"},
      {put + bearer() + "Content-Length: 104857601\r\n\r\n", "413"},
      {"POST /api/users/x HTTP/1.1\r\n" + bearer() + "Transfer-Encoding: chunked\r\n\r\nFFFFFF\r\n" +
           std::string(70'000, 'x'),
       "413"},
      {put + bearer() + "X: " + std::string(8000, 'x') + "\r\n\r\n", "200"},
      {put + bearer() + "X: " + std::string(8200, 'x') + "\r\n\r\n", "431"},
      {"GET /" + std::string(60'000, 'x'), "431"},
      {"\x16\x03\x01 not HTTP\r\n\r\n", "400"}};
  for (const auto& [request, status] : cases) {
    const Socket socket(gateway.adminPort());
    socket.send(request);
    EXPECT_THAT(socket.answer(), testing::StartsWith("HTTP/1.1 " + status)) << request.substr(0, 100);
  }
}

TEST_F(HttpApi, IdleConnectionsMakeWayAndAreClosedInTheEnd) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max<rlim_t>(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 4096));
  setrlimit(RLIMIT_NOFILE, &files);
  const Socket waiting(gateway.adminPort());
  waiting.send("POST /api/queues/Q/get?wait=1h HTTP/1.1\r\nConnection: close\r\n" + bearer() + "\r\n");
  ASSERT_TRUE(shows("DISPLAY QSTATUS(Q)", "IPPROCS(1)"));
  std::list<Socket> idle;
  for (int count = 0; count < 1001; ++count) idle.emplace_back(gateway.adminPort()).send("GET /hea");
  EXPECT_TRUE(gateway.ready());
  idle.front().send("lthz HTTP/1.0\r\n\r\n");
  EXPECT_EQ(idle.front().answer(), "");
  EXPECT_EQ(idle.back().answer(), "");
  must("echo late | tb put Q");
  EXPECT_THAT(waiting.answer(), HasSubstr("late"));
}

TEST_F(HttpApi, TlsServesCurlAndTheCommands) {
  gateway.stop();
  const Certificates& certificates = Certificates::shared();
  gateway.folder().write("config.yaml",
                         fmt::format("admin: {{listen: {}, tls: {{cert: {}, key: {}}}}}", gateway.adminPort(),
                                     certificates.serverCert, certificates.serverKey));
  gateway.launch();
  const std::string url = fmt::format("https://localhost:{}", gateway.adminPort());
  must("echo pw | tb user add ann && tb setmqaut -t q -n Q -p ann +put +get");
  must(fmt::format("curl -fsS --cacert {} -u ann:pw -d secure {}/api/queues/Q/messages", certificates.ca,
                   url));
  const std::string get = "TOPICBRIDGE_PASSWORD=pw topicbridge get Q -u ann --url " + url + " --ca ";
  EXPECT_THAT(gateway.shell(get + certificates.otherCa).err, HasSubstr("not trusted"));
  EXPECT_EQ(must(get + certificates.ca), "secure\n");
  EXPECT_NE(gateway.shell(fmt::format("curl -f http://127.0.0.1:{}/healthz", gateway.adminPort())).status, 0);
}

TEST_F(HttpApi, TheOpenApiFileHasEveryMethodAndParameterOfItsPaths) {
  Diagnostics diagnostics("openapi.yaml");
  const auto root = parseYaml(contentsOf(sourceFolder() + "/docs/openapi.yaml"), diagnostics);
  ASSERT_EQ(diagnostics.report(), "");
  const auto member = [](const YamlNode::Ptr& map, const std::string& key) {
    const auto found = std::ranges::find(map->members, key, &YamlNode::Member::key);
    return found == map->members.end() ? std::make_shared<const YamlNode>() : found->value;
  };
  size_t checked = 0;
  for (const auto& [form, at, operations] : member(root, "paths")->members) {
    if (!form.starts_with("/api/") || form == "/api/status") continue;
    const size_t slot = form.find('{');
    const std::string path =
        slot == std::string::npos ? form : form.substr(0, slot) + "Q" + form.substr(form.find('}') + 1);
    std::string methods(curl("-X TRACE", path).at("fix").as_string());
    for (const auto& [method, place, operation] : operations->members) {
      if (method == "parameters") continue;
      methods.erase(methods.find(upperCase(method)), method.size());
      std::vector<std::string> names;
      for (const auto& parameter : member(operation, "parameters")->items)
        names.push_back(member(parameter, "name")->scalar);
      const std::string fix(curl("-X " + upperCase(method), path + "?zzzzzz=1").at("fix").as_string());
      std::vector<std::string> real;
      for (const std::string_view name : split(std::string_view(fix).substr(fix.find("takes ") + 6), ','))
        real.emplace_back(trimmed(name));
      std::erase(real, "none");
      EXPECT_THAT(names, testing::UnorderedElementsAreArray(real)) << method << " " << form;
      ++checked;
    }
    EXPECT_EQ(methods, lowerCase(methods)) << form;
  }
  EXPECT_EQ(checked, 36);
}

}  // namespace
}  // namespace topicbridge::test
