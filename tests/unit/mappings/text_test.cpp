#include "mappings/text/text.h"

#include <gtest/gtest.h>

#include "mappings/text/text_file.h"
#include "mappings/text/units.h"

namespace topicbridge::test {
namespace {

TEST(Text, PercentDecodingKeepsStraySigns) {
  EXPECT_EQ(percentEncoded("a b%/\xFF", "/"), "a b%25%2F%FF");
  EXPECT_EQ(percentDecoded("%%41%zz+%2f%4%"), "%A%zz+/%4%");
}

TEST(Text, AMomentIsSomeTimeAgoOrADateWithItsZone) {
  const auto at = [](const char* text) { return parseMoment(text).value_or(Moment{-1}).at(1'000'000); };
  EXPECT_EQ(at("10m"), 400'000);
  for (const char* text : {"2027-01-31T09:30:00Z", "2027-01-31t10:30:00+01:00", "2027-01-31 04:00:00-05:30"})
    EXPECT_EQ(at(text), 1'801'387'800'000) << text;
  EXPECT_EQ(at("2027-01-31T09:30:00.25Z"), 1'801'387'800'250);
  for (const char* text : {"", "10", "yesterday", "2027-01-31", "2027-01-31T09:30:00", "2027-02-30T09:30:00Z",
                           "2027-01-31T24:30:00Z"})
    EXPECT_EQ(at(text), -1) << text;
}

TEST(Text, MalformedUtf8IsEscapedByteByByte) {
  EXPECT_EQ(printable("é\xC0\xAF\xED\xA0\x80😀\xE2\x82"), R"(é\xc0\xaf\xed\xa0\x80😀\xe2\x82)");
}

TEST(Text, Utf16IsDecodedOnlyIfItsSurrogatesPairUp) {
  EXPECT_EQ(normalizeText("\xFF\xFE\x3D\xD8\x01\xDE"), "😁");
  EXPECT_EQ(normalizeText("\xFE\xFF\xD8\x3D\xDE\x01"), "😁");
  EXPECT_FALSE(isUtf8(normalizeText("\xFF\xFE\x3D\xD8\x01\x01")));
  EXPECT_FALSE(isUtf8(normalizeText("\xFF\xFE\x3D\xD8")));
  EXPECT_TRUE(normalizeText("\xFF\xFE\x3D\xD8\x01\x01").ends_with("ā")) << "the rest is still decoded";
}

}  // namespace
}  // namespace topicbridge::test
