#include <boost/algorithm/hex.hpp>

#include "mappings/text/text.h"
#include "tests/system/ibm_profile_fixture.h"

// IBM MQ's JMS client, down to the calls that it would send to a queue manager.
namespace topicbridge::test {
namespace {

using Call = boost::json::object;

std::string hexBytes(const std::string& bytes) { return boost::algorithm::hex_lower(bytes); }
// An id of 24 bytes, in hex.
std::string paddedId(const std::string& hex) { return hex + std::string(48 - hex.size(), '0'); }

// The values of the fields that `names` has, with blanks between them. An absent field is a dash.
std::string fieldsOf(const Call& call, std::string_view names) {
  std::string text;
  for (const std::string_view name : split(names, ' ')) {
    const boost::json::value* const value = call.if_contains(name);
    if (!text.empty()) text += ' ';
    if (value == nullptr || *value == "") {
      text += '-';
    } else {
      text += value->is_string() ? std::string(value->get_string()) : serialize(*value);
    }
  }
  return text;
}

// IbmMockMqi.java, which says what the calls and the names are.
class MockMqi {
 public:
  [[nodiscard]] std::string keys() const {
    static const TempDir built;
    static const std::string jar =
        javaAgentOf(sourceFolder() + "/tests/brokers/IbmMockMqi.java",
                    processEnvironment("TOPICBRIDGE_IBM_MQ_JARS").value_or("") + "/*", built);
    return fmt::format(", channel: BRIDGE.SVRCONN, java_options: ['-javaagent:{}={}']", jar,
                       folder_.path().string());
  }

  void put(const Call& message) { writeWhole(fmt::format("in{}", ++files_), serialize(message)); }
  void publish(Call message) {
    message["IsTopic"] = true;
    put(message);
  }
  void refuseConnections(int reason) const { writeWhole("refusal", std::to_string(reason)); }

  // The calls of that kind, on that queue or topic if one is given.
  [[nodiscard]] std::vector<Call> calls(const std::string& kind, const std::string& name = "") const {
    std::vector<Call> found;
    const std::string text = contentsOf(folder_.path() / "calls");
    for (const std::string_view line : split(std::string_view(text).substr(0, text.rfind('\n') + 1), '\n')) {
      if (countOf(std::string(line), fmt::format(R"("Call":"{}")", kind)) == 0) continue;
      Call call = boost::json::parse(line).as_object();
      if (name.empty() || fieldsOf(call, "Name") == name) found.push_back(std::move(call));
    }
    return found;
  }

  // Waits for the first such call. Throws on a timeout.
  [[nodiscard]] Call first(const std::string& kind, const std::string& name = "") const {
    if (!eventually([&] { return !calls(kind, name).empty(); }, std::chrono::seconds(30)))
      throw std::runtime_error(fmt::format("there is no {} of {}", kind, inQuotes(name)));
    return calls(kind, name).front();
  }

 private:
  void writeWhole(const std::string& name, const std::string& text) const {
    std::filesystem::rename(folder_.write("new", text), folder_.path() / name);
  }

  TempDir folder_;
  int files_ = 0;
};

// The mocks outlive the gateway.
struct MockQueueManagers {
  MockMqi a;
  MockMqi b;
};

class IbmProfileMqi : protected MockQueueManagers, public IbmProfile {
 protected:
  static std::string unusedUrl() { return fmt::format("jms://127.0.0.1:{}", freePort()); }
  std::string linkA(const std::string& more = "") {
    return mqLink("a", unusedUrl(), javaxJars, a.keys() + more);
  }
  std::string linkB(const std::string& more = "") {
    return mqLink("b", unusedUrl(), jakartaJars, b.keys() + more);
  }

  // A mapping from one queue of `a` to that of the same name on `b`.
  static std::string between(const std::string& queue, const std::string& more) {
    return fmt::format("name: {0}, from: a, to: b, topic: {0}, from_address: {0}, to_address: {0}, {1}",
                       queue, more);
  }
  static Call text(const std::string& name, const std::string& body) {
    return {{"Name", name}, {"Format", "MQSTR"}, {"Body", hexBytes(body)}};
  }
  static Call with(Call message, const Call& more) {
    for (const auto& [name, value] : more) message[name] = value;
    return message;
  }
};

TEST_F(IbmProfileMqi, TheClientConnectsAsTheLinkSaysAndARefusalIsExplained) {
  const std::uint16_t one = freePort();
  const std::uint16_t two = freePort();
  a.refuseConnections(2035);
  gateway.configure({mqLink("a", fmt::format("jmss://localhost:{},127.0.0.1:{}", one, two), javaxJars,
                            a.keys() + Certificates::shared().linkKeys() +
                                ", username: bridge, password: mq-secret, cipher: TLS_AES_128_GCM_SHA256, "
                                "options: {appName: payments, XMSC_WMQ_SSL_PEER_NAME: CN=QM1, "
                                "XMSC_WMQ_SHARE_CONV_ALLOWED: 0}")},
                    {"name: m, from: bus, to: a, topic: t"});
  gateway.launch();
  const Call connect = a.first("connect");
  EXPECT_EQ(
      fieldsOf(connect, "QMgr Channel ConnectionName Cipher HasSocketFactory CspUser ApplName PeerName"),
      fmt::format(
          "QM1 BRIDGE.SVRCONN localhost({}),127.0.0.1({}) TLS_AES_128_GCM_SHA256 true bridge payments CN=QM1",
          one, two));
  EXPECT_THAT(fieldsOf(connect, "Options"),
              AllOf(HasSubstr(" RECONNECT_DISABLED "), HasSubstr(" NO_CONV_SHARING ")));

  for (const auto& [reason, words] : {std::pair{2035, "the queue manager refuses the user (reason 2035"},
                                      {2059, "the queue manager is not available (reason 2059"},
                                      {2540, "the queue manager has no such channel (reason 2540"}}) {
    a.refuseConnections(reason);
    ASSERT_TRUE(gateway.linkComesTo("a", std::string("down: ") + words)) << gateway.link("a");
  }
  a.refuseConnections(0);
  ASSERT_TRUE(gateway.linkComesTo("a", "up"));
  a.refuseConnections(2161);
  a.put({{"Event", 2009}});
  EXPECT_TRUE(gateway.logs("the connection to the queue manager has ended (reason 2009"));
  EXPECT_THAT(gateway.log(), Not(HasSubstr("mq-secret")));
}

TEST_F(IbmProfileMqi, EveryKindOfMessageCrossesWithItsMarkerAndItsEchoIsDropped) {
  run({linkA(), linkB()}, {"name: m, from: a, to: b, topic: 't/#', bidirectional: true"});
  // The object's class does not exist, so deserialising it would fail.
  const std::vector<std::array<std::string, 3>> kinds{
      {"text", "MQSTR", hexBytes("é\n")},
      {"bytes", "", "00ff"},
      {"map", "MQSTR", hexBytes("<map><elt name=\"n\" dt='i4'>5</elt></map>")},
      {"stream", "MQSTR", hexBytes("<stream><elt dt='i8'>5</elt><elt>x</elt></stream>")},
      {"object", "",
       "aced00057372"
       "0004" +
           hexBytes("Gone") +
           "0000000000000001"
           "0200007870"},
      {"none", "", ""}};
  for (const auto& [kind, format, body] : kinds) {
    const boost::json::array folders{
        fmt::format("<mcd><Msd>jms_{}</Msd><Type>order</Type></mcd>", kind),
        fmt::format("<jms><Dst>topic://t/{}</Dst><Cid>c-1</Cid><Dlv>2</Dlv></jms>", kind),
        "<usr><n dt='i2'>7</n><XMSC_CLIENT_ID>app</XMSC_CLIENT_ID></usr>"};
    a.publish({{"Name", "t/" + kind}, {"Format", format}, {"Body", body}, {"Folders", folders}});
  }
  for (const auto& [kind, format, body] : kinds) {
    const Call copy = b.first("put", "t/" + kind);
    EXPECT_EQ(fieldsOf(copy, "Format BodyFormat Body Persistence"),
              fmt::format("MQHRF2 {} {} 1", format.empty() ? "-" : format, body.empty() ? "-" : body));
    EXPECT_THAT(fieldsOf(copy, "Folders"),
                AllOf(HasSubstr("<Msd>jms_" + kind), HasSubstr("<Type>order<"), HasSubstr("<Cid>c-1<"),
                      HasSubstr("<n dt='i2'>7<"), HasSubstr("<tb_path>"), Not(HasSubstr(">app<")),
                      Not(HasSubstr("MQMD"))));
    EXPECT_THAT(fieldsOf(copy, "Options"), AllOf(HasSubstr(" SYNCPOINT "), HasSubstr(" SYNC_RESPONSE ")));
  }
  ASSERT_TRUE(gateway.reaches("dropped/echo", 6));

  b.publish({{"Name", "t/back"},
             {"Body", kinds[4][2]},
             {"Folders", boost::json::array{"<mcd><Msd>jms_object</Msd></mcd>"}}});
  EXPECT_EQ(fieldsOf(a.first("put", "t/back"), "Body"), kinds[4][2]);
  ASSERT_TRUE(gateway.reaches("dropped/echo", 7));
  EXPECT_EQ(a.calls("put").size() + b.calls("put").size(), 7);
  EXPECT_THAT(fieldsOf(a.first("subscribe"), "Options"),
              AllOf(HasSubstr(" DURABLE "), HasSubstr(" WILDCARD_TOPIC "), HasSubstr(" NO_READ_AHEAD ")));
  EXPECT_THAT(fieldsOf(a.first("get"), "Options"), HasSubstr(" SYNCPOINT "));
}

TEST_F(IbmProfileMqi, NamesReachTheQueueManagerAsTheyAre) {
  run({linkA(), linkB()},
      {"name: m, from: a, to: b, topic: 't/#', bidirectional: true",
       "name: w, from: a, to: b, topic: 'w/+/+/5%?/+/#'",
       "name: q, from: a, to: b, topic: q, from_address: 'IN/%41', to_address: 'queue://QM%2/OUT/%41'"});
  EXPECT_THAT(fieldsOf(a.first("subscribe", "w/+/+/5%?/+/#"), "SubName"),
              testing::StartsWith("JMS:QM1:topicbridge-a-"));
  const std::vector<std::string> topics{"t/why?a=b", "t/5%",       "t/%41",  "t/c++",
                                        "t/a b ",    "t/http://h", "t/é&;=", "t//"};
  for (const std::string& topic : topics) a.publish(text(topic, "x"));
  const boost::json::array byJms{"<jms><Dst>topic://t/jms%3F?priority=3</Dst></jms>"};
  a.publish(with(text("t/jms?", "x"), {{"Folders", byJms}}));
  a.publish(with(text("t/aliased", "x"),
                 {{"Folders", boost::json::array{"<jms><Dst>queue:///ALIAS</Dst></jms>"}}}));
  a.put(text("IN/%41", "x"));
  ASSERT_TRUE(gateway.reaches("dropped/echo", 10, std::chrono::seconds(20)));
  for (const std::string& topic : topics) EXPECT_EQ(b.calls("put", topic).size(), 1) << topic;
  for (const char* topic : {"t/jms?", "t/aliased"}) EXPECT_EQ(b.calls("put", topic).size(), 1) << topic;
  EXPECT_EQ(fieldsOf(b.first("put", "QM%2 OUT/%41"), "IsTopic"), "false");
  EXPECT_THAT(fieldsOf(a.first("open", "IN/%41"), "Options"), HasSubstr(" NO_READ_AHEAD "));
}

TEST_F(IbmProfileMqi, APlainCopyIsADescriptorAndABody) {
  run({linkA(), linkB()},
      {between("TEXT", "format: plain"), between("EBCDIC", "format: plain, charset: 037"),
       between("BYTES", "format: plain"), between("CICS", "format: plain"), between("NATIVE", "charset: 500"),
       "name: m, from: a, to: b, topic: 't/#', bidirectional: true, format: plain, charset: 1047"});
  a.put({{"Name", "TEXT"},
         {"Format", "MQSTR"},
         {"CodedCharSetId", 37},
         {"Body", "c11551"},
         {"CorrelId", "00ff"},
         {"ReplyToQ", "REPLIES"},
         {"ReplyToQMgr", "QM2"},
         {"Priority", 7},
         {"Expiry", 6000},
         {"Persistence", 0},
         {"GroupId", "07"},
         {"MsgSeqNumber", 3},
         {"MsgFlags", 24}});
  a.put(with(text("EBCDIC", "A\né"),
             {{"Folders", boost::json::array{"<jms><Cid>c-1</Cid></jms>", "<usr><n>1</n></usr>"}}}));
  a.put(text("EBCDIC", "€"));
  a.put({{"Name", "BYTES"}, {"Body", "00ff"}});
  a.put({{"Name", "CICS"},
         {"Format", "MQCICS"},
         {"CodedCharSetId", 5026},
         {"Encoding", 785},
         {"Body", "c3c9c840"}});
  a.put(text("NATIVE", "[A]"));
  a.publish(text("t/1", "A\n"));

  constexpr std::string_view form = "Format CodedCharSetId Encoding Folders Body";
  const Call copy = b.first("put", "TEXT");
  EXPECT_EQ(fieldsOf(copy, form), "MQSTR 1208 273 - " + hexBytes("A\né"));
  EXPECT_EQ(fieldsOf(copy, "CorrelId ReplyToQ ReplyToQMgr MsgType Priority Persistence"),
            paddedId("00ff") + " REPLIES QM2 1 7 0");
  EXPECT_EQ(fieldsOf(copy, "GroupId MsgSeqNumber MsgFlags"), paddedId("07") + " 3 24");
  EXPECT_THAT(copy.at("Expiry").as_int64(), AllOf(testing::Gt(5000), testing::Le(6000)));
  EXPECT_EQ(fieldsOf(b.first("put", "EBCDIC"), form), "MQSTR 37 273 - c11551");
  EXPECT_EQ(fieldsOf(b.first("put", "EBCDIC"), "CorrelId MsgType Expiry"),
            paddedId(hexBytes("c-1")) + " 8 -1");
  EXPECT_THAT(fieldsOf(copy, "Options"), AllOf(HasSubstr(" NEW_MSG_ID "), Not(HasSubstr(" SET_"))));
  EXPECT_EQ(fieldsOf(b.first("put", "BYTES"), form), "- 1208 273 - 00ff");
  EXPECT_EQ(fieldsOf(b.first("put", "CICS"), form), "MQCICS 5026 785 - c3c9c840");
  EXPECT_EQ(fieldsOf(b.first("put", "NATIVE"), "Format BodyFormat BodyCcsid Body"),
            "MQHRF2 MQSTR 500 4ac15a");
  EXPECT_EQ(fieldsOf(b.first("put", "t/1"), form), "MQSTR 1047 273 - c115");
  ASSERT_TRUE(gateway.reaches("dead_lettered", 1));
  ASSERT_TRUE(gateway.reaches("dropped/echo", 1));

  b.publish({{"Name", "t/2"}, {"Format", "MQSTR"}, {"CodedCharSetId", 1047}, {"Body", "c215"}});
  EXPECT_EQ(fieldsOf(a.first("put", "t/2"), "BodyFormat BodyCcsid Body"), "MQSTR 1208 " + hexBytes("B\n"));
  EXPECT_EQ(a.calls("put").size(), 1);
}

TEST_F(IbmProfileMqi, TheDescriptorsFieldsAreReadAndSet) {
  run({linkA(", mqmd_read: true, mqmd: {ReplyToQ: FIXED, Feedback: 65536, CorrelId: 0a0b}"),
       linkB(", mqmd_write: true, mqmd_context: identity")},
      {between("IN", "format: plain, selector: \"JMS_IBM_MQMD_ApplIdentityData = 'branch 7'\""),
       "name: toA, from: bus, to: a, topic: a, to_address: OUT",
       "name: toB, from: bus, to: b, topic: b, to_address: OUT"});
  a.put(with(text("IN", "other"), {{"ApplIdentityData", "branch 8"}}));
  a.put({{"Name", "IN"},
         {"Format", "MQSTR"},
         {"CodedCharSetId", 37},
         {"Body", "c1"},
         {"MsgId", "0102"},
         {"UserIdentifier", "teller"},
         {"ApplIdentityData", "branch 7"},
         {"PutApplName", "origin"},
         {"Report", 64}});
  const Call copy = b.first("put", "IN");
  EXPECT_EQ(
      fieldsOf(copy, "Format CodedCharSetId Body MsgId UserIdentifier ApplIdentityData PutApplName Report"),
      "MQSTR 1208 41 " + paddedId("0102") + " teller branch 7 - 64");
  EXPECT_THAT(fieldsOf(copy, "Options"),
              AllOf(HasSubstr(" SET_IDENTITY_CONTEXT "), Not(HasSubstr(" NEW_MSG_ID "))));
  EXPECT_THAT(fieldsOf(b.first("open", "IN"), "Options"), HasSubstr(" SET_IDENTITY_CONTEXT "));

  must("echo x | tb pub a --priority 6 --property JMS_IBM_MQMD_Report=64");
  EXPECT_EQ(fieldsOf(a.first("put", "OUT"), "ReplyToQ Feedback CorrelId Report Priority"),
            "FIXED 65536 " + paddedId("0a0b") + " 0 6");
  must("echo x | tb pub b --property \"JMS_IBM_MQMD_UserIdentifier='thirteen long'\"");
  ASSERT_TRUE(gateway.reaches("dead_lettered", 2));
  EXPECT_THAT(serialize(gateway.deadLetters().at(1)), HasSubstr("UserIdentifier holds up to 12 bytes"));
}

TEST_F(IbmProfileMqi, APersistentReplyReachesATemporaryQueue) {
  run({linkA(), linkB()}, {"name: m, from: a, to: b, topic: 't/#', bidirectional: true"});
  a.publish(with(text("t/ask", "?"), {{"ReplyToQ", "AMQ.5F01"}, {"ReplyToQMgr", "QM1"}, {"MsgId", "0102"}}));
  const Call request = b.first("put", "t/ask");
  const std::string folders = fieldsOf(request, "Folders");
  const std::string_view start = "<Rto>topic://";
  ASSERT_THAT(folders, HasSubstr(start));
  std::string_view replyTo = std::string_view(folders).substr(folders.find(start) + start.size());
  b.publish(with(text(percentDecoded(takeUntil(replyTo, '<')), "!"), {{"CorrelId", request.at("MsgId")}}));
  EXPECT_EQ(fieldsOf(a.first("put", "QM1 AMQ.5F01"), "Body Persistence CorrelId"),
            "21 0 " + paddedId("0102"));
}

TEST_F(IbmProfileMqi, ARefusedCopyWaitsOrIsDeadLetteredAsItsReasonSays) {
  const std::map<std::string, std::string> waiting{{"OPEN.2085", "has no such queue"},
                                                   {"OPEN.2035", "refuses the user"},
                                                   {"PUT.2053", "the queue is full"},
                                                   {"PUT.2051", "is disabled"},
                                                   {"COMMIT.2003", "backed out the transaction"}};
  const std::map<std::string, std::string> dead{{"PUT.2030", "too large for MQ"},
                                                {"PUT.2010", "too large for MQ"},
                                                {"PUT.2027", "refuses a field"},
                                                {"OPEN.2425", "refuses the name"}};
  run({linkA()}, {"name: m, from: bus, to: a, topic: '#'"});
  std::string script;
  for (const auto* failures : {&waiting, &dead}) {
    for (const auto& [failure, words] : *failures)
      script += fmt::format("echo x | tb pub FAIL.{}\n", failure);
  }
  must(script + "echo x | tb pub FAIL.ONCE.2009; echo x | tb pub good");
  ASSERT_TRUE(gateway.reaches("delivered", 2));
  ASSERT_TRUE(gateway.reaches("dead_lettered", 4));
  std::string letters;
  for (const auto& letter : gateway.deadLetters()) letters += serialize(letter) + "\n";
  const auto reasonFor = [](const std::string& failure, const std::string& words) {
    return testing::ContainsRegex(
        fmt::format("FAIL.{}[^(]*{}[^(]*.reason {}", failure, words, failure.substr(failure.size() - 4)));
  };
  for (const auto& [failure, words] : dead) EXPECT_THAT(letters, reasonFor(failure, words));
  for (const auto& [failure, words] : waiting)
    EXPECT_TRUE(eventually([&] { return testing::Value(gateway.log(), reasonFor(failure, words)); }))
        << failure;
  EXPECT_TRUE(gateway.linkComesTo("a", "degraded"));
  EXPECT_EQ(gateway.counter("queued"), 5);
  EXPECT_EQ(a.calls("put").size(), 2);
}

TEST_F(IbmProfileMqi, ManyTopicsFitTheHandlesAndAStateQueueWorks) {
  run({linkA(), linkB(", state_queue: STATE")},
      {"name: m, from: a, to: b, topic: 'in/#', as: 'out/#', delivery: exactly-once"});
  for (int number = 0; number < 300; ++number) a.publish(text(fmt::format("in/{}", number), "x"));
  ASSERT_TRUE(eventually([&] { return !b.calls("put", "out/299").empty(); }));
  ASSERT_TRUE(gateway.drains());
  EXPECT_EQ(b.calls("put").size() - b.calls("put", "STATE").size(), 300);
  EXPECT_THAT(gateway.log(), Not(HasSubstr("2017")));
}

TEST_F(IbmProfileMqi, ASubscriptionGoesWithItsMappingEvenIfTheQueueManagerHasLostIt) {
  const std::string link = linkA();
  const auto from = [](const char* name) {
    return fmt::format("name: {0}, from: a, to: bus, topic: {0}", name);
  };
  run({link}, {from("kept"), from("removed"), from("lost")});
  gateway.configure({link}, {from("kept"), from("lost")});
  must("tb reload");
  EXPECT_EQ(fieldsOf(a.first("unsubscribe"), "Name"), "removed");
  // The mock forgets its subscriptions with the agent.
  ASSERT_EQ(gateway.stop(), 0);
  run({link}, {from("kept")});
  EXPECT_TRUE(gateway.linkComesTo("a", "up: "));
  EXPECT_THAT(gateway.log(), Not(HasSubstr("cannot be removed")));
}

using IbmProfileConfig = BusProcess;

TEST_F(IbmProfileConfig, ACharsetNeedsACcsid) {
  gateway.configure({"mq: {url: 'jms://127.0.0.1', profile: ibm-mq, channel: C, classpath: [.]}"},
                    {"name: m, from: bus, to: mq, topic: t, format: plain, charset: KOI8-U"});
  const Result result = gateway.command({"check"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out + result.err,
              HasSubstr("MQ's message descriptor needs a CCSID, and none is known for KOI8-U"));
}

}  // namespace
}  // namespace topicbridge::test
