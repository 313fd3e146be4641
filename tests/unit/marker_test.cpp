#include "bridge/marker.h"

#include <gmock/gmock.h>

#include "bridge/carried_fields.h"
#include "bridge/hash.h"
#include "mappings/text.h"
#include "tests/unit/seeded.h"

namespace topicbridge::test {
namespace {

using namespace std::string_literals;

// Other gateways, and other versions, compute the same. The value is from Python's xxhash module.
TEST(Marker, HasAFixedForm) {
  Arena arena;
  std::string trail;
  writeTrail(2, "g1,g2", "north,~0a", trail);
  EXPECT_EQ(pathOf(trail, wireHash({.address = "stock/IBM", .body = "42"}), arena),
            "1;n=2;g=g1,g2;d=north,~0a;h=acaeeb0972e664af");
}

TEST(Marker, FitsOnlyItsOwnBodyAndAddress) {
  Message message{.address = "a", .body = "body"};
  const std::string path = "1;n=3;later=x;g=one,two;d=north;h=" + hex(wireHash(message));
  message.properties = {{"tb_id", "id"}, {"tb_path", path}, {"tb_topic", "a/b"}};
  const Marker marker = Marker::of(message);
  EXPECT_TRUE(marker.fits);
  EXPECT_EQ(marker.id, "id");
  EXPECT_EQ(marker.topic, "a/b");
  EXPECT_TRUE(listHas(marker.path.gateways, "two"));
  EXPECT_FALSE(listHas(marker.path.gateways, "tw"));

  for (const auto& [address, body] : {std::pair{"b", "body"}, {"a", "reply"}}) {
    const Marker copied = Marker::of({.address = address, .body = body, .properties = message.properties});
    EXPECT_FALSE(copied.fits);
    EXPECT_EQ(copied.id, std::nullopt);
    EXPECT_EQ(copied.topic, std::nullopt);
    EXPECT_EQ(copied.path.gateways, "");
    EXPECT_EQ(copied.path.hops, 3);
  }
}

TEST(Marker, AMalformedPathIsNoMarker) {
  for (const std::string& text : {""s, "1"s, "2;n=1;h=0"s, "1;n=x;h=0"s, "1;n=-1;h=0"s, "1;n=1;h=zz"s,
                                  "1;n=1;h=0;d=\n"s, "1;n=1;h=0;d=" + std::string(70'000, 'x')}) {
    EXPECT_FALSE(Path::parse(text).has_value()) << text.substr(0, 20);
  }
}

TEST(CarriedFields, AnyMessageSurvivesATextOnlyLink) {
  checkProperty([] {
    Arena arena;
    const auto bytes = [&] {
      const Words pieces =
          pickWords({"a", "%41", "\0"s, "\xFF", "ü", "\n", "tb_escaped_", "tb_null_", "%"}, 0, 2);
      return arena.keep(joined(pieces));
    };
    const auto maybe = [&] { return pick(0, 1) == 0 ? std::nullopt : std::optional(bytes()); };
    Message sent{.address = "a",
                 .body = maybe(),
                 .key = maybe(),
                 .correlationId = maybe(),
                 .replyTo = maybe(),
                 .contentType = maybe(),
                 .isText = pick(0, 1) == 1,
                 .retain = pick(0, 1) == 1};
    if (pick(0, 1) == 1) sent.timestamp = pick(0, 9999);
    if (pick(0, 1) == 1) sent.expiresAt = pick(0, 9999);
    for (size_t count = pick(0, 3); count > 0; --count) sent.properties.push_back({bytes(), maybe()});

    Message wire{.address = sent.address, .body = sent.body.value_or("")};
    packFields(sent, {}, arena, wire.properties);
    for (const Property& property : wire.properties) {
      RC_ASSERT(isPlainText(property.name) && isPlainText(property.value.value_or("\n")));
    }
    unpackFields(wire, {}, arena);
    RC_ASSERT(wire == sent);
  });
}

}  // namespace
}  // namespace topicbridge::test
