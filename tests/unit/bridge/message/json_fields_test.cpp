#include "bridge/message/json_fields.h"

#include <gmock/gmock.h>

#include "bridge/message/selection.h"

namespace topicbridge::test {
namespace {

std::string jsonFieldOf(const std::string& body, const char* path) {
  const Message message{.body = body};
  JsonFields fields(message);
  const auto field = fields.find(JsonPath::at(path));
  if (!field) return fields.fault().empty() ? "missing" : std::string(fields.fault());
  return std::string(field->text) + " " + std::string(nameOf(typeOf(*field)));
}

TEST(JsonFields, APathFindsItsValueAsTheSenderWroteIt) {
  const std::string body =
      R"( {"a": {"b": [1, {"c": "x"}, [true]], "n": 1}, "n": 2, "n": -3, "sensor-id": 19.90,
      "unit price": 1E3, "big": 123456789012345678901234567890, "e\u0301": "l\ni\"\ud83d\ude00", "": {}, "z": -0.50} )";
  for (const auto& [path, value] :
       std::vector<std::pair<const char*, std::string>>{{"$.a.b[0]", "1 long"},
                                                        {"$.a.b[1].c", "x string"},
                                                        {"$.a.b[2][0]", "true boolean"},
                                                        {"$.n", "-3 long"},
                                                        {"$.sensor-id", "19.90 double"},
                                                        {"$['unit price']", "1E3 double"},
                                                        {"$.z", "-0.50 double"},
                                                        {"$.big", "123456789012345678901234567890 string"},
                                                        {"$.e\u0301", "l\ni\"😀 string"},
                                                        {"$.a.b[3]", "missing"},
                                                        {"$.c", "missing"},
                                                        {"$[0]", "missing"},
                                                        {"$.a.b.c", "missing"},
                                                        {"$.n.x", "missing"}})
    EXPECT_EQ(jsonFieldOf(body, path), value) << path;
  EXPECT_EQ(jsonFieldOf("\xEF\xBB\xBF[7]", "$[0]"), "7 long");
  const std::string longText(10'000, 'x');
  EXPECT_EQ(jsonFieldOf(R"({"a": "\t)" + longText + "\"}", "$.a"), "\t" + longText + " string");
}

TEST(JsonFields, ABodyThatIsNotWholeJsonHasNoFields) {
  for (const char* body :
       {"", "21.5 C", R"({"a": 1)", R"({"a": 1} x)", R"({"a": 1}{"a": 2})", "{a: 1}", "{\"a\": \"\xFF\"}"})
    EXPECT_EQ(jsonFieldOf(body, "$.a"), "its body is not JSON") << body;
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_EQ(jsonFieldOf(nested(JsonFields::maxDepth), "$.a"), "missing");
  EXPECT_THAT(jsonFieldOf(nested(JsonFields::maxDepth + 1), "$.a"),
              testing::HasSubstr("nested more than 256 deep"));
  std::string many = "[0";
  for (size_t count = 2; count <= JsonFields::maxValues; ++count) many += ",0";
  EXPECT_THAT(jsonFieldOf(many + "]", "$[0]"), testing::HasSubstr("more than 1000000 values"));
}

TEST(JsonFields, SelectorsReadThemLikeProperties) {
  const Message message{.body = R"({"c": 91, "f": 0.1, "s": "91", "t": true, "o": {}, "nil": null})",
                        .properties = {{"$", "1", ValueType::int32}, {"$.c", "p"}}};
  const std::optional<bool> neither;
  for (const auto& [text, verdict] :
       std::vector<std::pair<const char*, std::optional<bool>>>{{"$.c > 80 AND $.c-1 = 90", true},
                                                                {"$.f = 0.1", true},
                                                                {"$.s > 80", false},
                                                                {"$.s LIKE '9%'", true},
                                                                {"$.t", true},
                                                                {"$.o IS NOT NULL", true},
                                                                {"$.o = $.o", false},
                                                                {"$.nil IS NULL AND $.x IS NULL", true},
                                                                {"$.x > 1", neither},
                                                                {"NOT ($.x > 1)", neither},
                                                                {"$.x > 1 OR $.t", true},
                                                                {"$ = 1 AND \"$.c\" = 'p'", true}})
    EXPECT_EQ(evaluate(Selector(text), message, ""), verdict) << text;
}

TEST(JsonFields, AJmsMapHasFieldsToo) {
  const Message map{.body = "<map><total dt='i4'>1200</total></map>",
                    .properties = {{"tb_body", "rfh2:jms_map"}}};
  EXPECT_EQ(evaluate(Selector("$.total = 1200"), map, ""), true);
}

TEST(JsonFields, ABodyIsParsedOnlyIfAskedAndOnlyOnce) {
  std::string body = R"({"a": 1})";
  const Message message{.body = body};
  JsonFields fields(message);
  EXPECT_EQ(evaluate(Selector("b IS NULL"), message, "", &fields), true);
  EXPECT_FALSE(fields.isParsed());
  EXPECT_EQ(evaluate(Selector("$.a = 1"), message, "", &fields), true);
  body.front() = '!';
  EXPECT_EQ(evaluate(Selector("$.a < 2"), message, "", &fields), true);
}

}  // namespace
}  // namespace topicbridge::test
