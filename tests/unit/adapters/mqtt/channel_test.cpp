#include "adapters/mqtt/pipelined/channel.h"

#include <gtest/gtest.h>

#include "mappings/text/units.h"

namespace topicbridge::mqtt {
namespace {

// Fills every buffer that it is given, as a socket does while the broker is ahead.
class EndlessTransport : public Transport {
 public:
  void open(Opened /*done*/) override {}
  void setQuiet(bool /*quiet*/) override {}
  void readSome(std::span<char> buffer, Moved done) override { done("", buffer.size()); }
  void writeGathered(std::span<const std::string_view> /*pieces*/, Moved /*done*/) override {}
};

// How many packets of that size a read brings, once the channel has seen some.
size_t packetsOfARead(size_t packetBytes) {
  Loop loop;
  const auto channel = std::make_shared<Channel>(loop, std::make_unique<EndlessTransport>(),
                                                 Channel::Events{.readable = [] {}});
  size_t packets = 0;
  for (int read = 0; read < 3; ++read) {
    channel->read(packetBytes);
    for (packets = 0; channel->unread().size() >= packetBytes; ++packets) channel->consume(packetBytes);
  }
  return packets;
}

TEST(Channel, ReadsSmallPacketsInStepsAndLargeOnesWhole) {
  EXPECT_EQ(packetsOfARead(4), 16'384) << "acknowledgements";
  EXPECT_EQ(packetsOfARead(512), 200);
  EXPECT_EQ(packetsOfARead(4 * kibibyte), 64) << "the buffer is the limit";
  EXPECT_EQ(packetsOfARead(mebibyte), 1);
}

}  // namespace
}  // namespace topicbridge::mqtt
