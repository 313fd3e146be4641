#pragma once

#include <string>
#include <thread>

#include "tests/bench/ledger.h"

// The load tool's two Kafka ends.
namespace topicbridge::bench {

// Writes numbered records to a topic, each to the partition of its number modulo `partitions`.
void fillTopic(const std::string& address, const std::string& topic, int partitions, std::uint64_t count,
               size_t bodyBytes);

// Reads a topic from its start into the ledger, until the thread is destroyed.
std::jthread readTopic(const std::string& address, const std::string& topic, int partitions, Ledger& ledger);

}  // namespace topicbridge::bench
