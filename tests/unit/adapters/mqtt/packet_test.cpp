#include "adapters/mqtt/codec/packet.h"

#include <gmock/gmock.h>

#include "adapters/mqtt/pipelined/pacer.h"
#include "adapters/mqtt/pipelined/read_ahead.h"

namespace topicbridge::mqtt {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

TEST(MqttPackets, APublishIsWrittenAsTheStandardSaysAndReadBack) {
  const Message message{.address = "a/b",
                        .body = "hi",
                        .properties = {{"k", "v"}},
                        .correlationId = "c",
                        .replyTo = "r",
                        .contentType = "t",
                        .isText = true,
                        .retain = true};
  const Publication publication{message, message.properties, 1, true};
  std::string bytes;
  putPublish(bytes, Version::v5, 258, publication);
  EXPECT_EQ(bytes, "\63\37\0\3a/b\1\2\25\1\1\3\0\1t\10\0\1r\11\0\1c\46\0\1k\0\1vhi"s);
  EXPECT_EQ(publishBytes(Version::v5, publication), bytes.size());

  const Header header = readHeader(bytes).value();
  Message read;
  EXPECT_EQ(readPublish(header, std::string_view(bytes).substr(2), Version::v5, read).id, 258);
  EXPECT_TRUE(read == message);
  for (size_t size = 0; size < header.restSize - 2; ++size) {
    EXPECT_THROW(readPublish(header, std::string_view(bytes).substr(2, size), Version::v5, read), BadPacket)
        << size;
  }
}

TEST(MqttPackets, EachLengthOfLengthIsRead) {
  for (const size_t restSize : {127, 128, 16'383, 16'384, 2'097'151, 2'097'152}) {
    const std::string body(restSize - 3, 'x');
    const Message message{.address = "a", .body = body};
    std::string bytes;
    putPublish(bytes, Version::v311, 0, {message, {}, 0});
    const Header header = readHeader(bytes).value();
    EXPECT_EQ(header.restSize, restSize);
    EXPECT_EQ(header.size + restSize, bytes.size());
    EXPECT_FALSE(readHeader(std::string_view(bytes).substr(0, header.size - 1)));
  }
}

TEST(MqttPackets, AConnackGivesTheBrokersLimits) {
  const ConnAck connack = readConnack("\1\0\17\41\0\24\44\1\45\0\47\0\0\4\0\23\0\36"s, Version::v5);
  EXPECT_TRUE(connack.sessionPresent);
  EXPECT_EQ(connack.receiveMaximum, 20);
  EXPECT_EQ(connack.maximumQos, 1);
  EXPECT_FALSE(connack.retainAvailable);
  EXPECT_EQ(connack.maxPacketBytes, 1024);
  EXPECT_EQ(connack.keepAlive, 30s);
  EXPECT_EQ(readConnack("\0\1"s, Version::v5).code, 1);
  EXPECT_THROW(readConnack("\0\0\3\41\0\0"s, Version::v5), BadPacket);
  EXPECT_THROW(readConnack("\0\0\2\177\0"s, Version::v5), BadPacket);
}

// How many of 1,000 reads are followed by a pause. `packetsAfterPause` is what a paced read brings.
size_t pausesOf(Clock::duration gap, size_t packets, const std::function<size_t(size_t)>& packetsAfterPause,
                Pacer pacer = Pacer()) {
  Clock::time_point now = Clock::now();
  size_t pauses = 0;
  bool paced = false;
  for (size_t read = 0; read < 1000; ++read) {
    now += paced ? pacer.pause() : gap;
    const size_t count = paced ? packetsAfterPause(read) : packets;
    paced = pacer.after(count, count * 100, now);
    pauses += paced ? 1 : 0;
  }
  return pauses;
}

TEST(Pacer, PacesOnlyADenseTrickleThatGoesOnWithoutAnswers) {
  const auto flowing = [](size_t read) { return 80 + (read % 7); };
  EXPECT_GT(pausesOf(50us, 1, flowing), 900);
  EXPECT_EQ(pausesOf(1ms, 1, flowing), 0) << "1,000 a second";
  EXPECT_EQ(pausesOf(500us, 900, flowing), 0) << "large reads";
  EXPECT_LE(pausesOf(500us, 20, [](size_t /*read*/) { return 20; }), 5) << "a broker with a window of 20";
}

TEST(Pacer, GoesOnThroughChanceRepeatsAndSingleGaps) {
  EXPECT_GT(pausesOf(50us, 1, [](size_t read) { return 80 + (read / 3 % 7); }), 900);
  EXPECT_GT(pausesOf(50us, 1, [](size_t read) { return read % 10 == 0 ? 1 : 80 + (read % 7); }), 900);
}

TEST(ReadAhead, PausesUntilTheDiskHasCaughtUpOrProvesSlow) {
  Loop loop;
  bool resumed = false;
  ReadAhead ahead(loop, [&] { resumed = true; });
  ahead.read(100, 4 * mebibyte);
  EXPECT_FALSE(ahead.isFarEnough()) << "a few large messages";
  ahead.read(100, mebibyte);
  EXPECT_TRUE(ahead.isFarEnough());
  ahead.stored(100, 4 * mebibyte);
  EXPECT_FALSE(ahead.isFarEnough());

  ahead.read(2000, kibibyte);
  EXPECT_TRUE(ahead.isFarEnough());
  while (!resumed) loop.runOne(1s);
  EXPECT_FALSE(ahead.isFarEnough());
}

TEST(Pacer, LetsAMemberOfAGroupGatherAsMuchFromItsShare) {
  const auto flowing = [](size_t read) { return 60 + (read % 7); };
  EXPECT_EQ(pausesOf(400us, 1, flowing), 0);
  EXPECT_GT(pausesOf(400us, 1, flowing, Pacer(true)), 900);
  EXPECT_EQ(pausesOf(2ms, 1, flowing, Pacer(true)), 0) << "500 a second";
}

}  // namespace
}  // namespace topicbridge::mqtt
