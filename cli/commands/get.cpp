#include <fmt/format.h>

#include "cli/commands/commands.h"
#include "cli/support/remote.h"
#include "mappings/text/text.h"

namespace topicbridge::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t maxBatch = 1000;

class Getter {
 public:
  explicit Getter(const Arguments& arguments)
      : arguments_(arguments),
        remote_(arguments),
        path_("/api/queues/" + inUrl(arguments.name)),
        left_(arguments.count.value_or(arguments.backOut ? 1 : UINT64_MAX)) {}

  void browse() {
    for (Parameters resume; left_ > 0;) {
      const json::value page = remote_.ask({"GET", path_ + "/messages" + query(maxBatch, resume)});
      const json::array& messages = page.at("messages").as_array();
      if (messages.empty()) return;
      for (const json::value& message : messages) emit(lineOf(message));
      left_ -= messages.size();
      resume = {{"after", json::serialize(messages.back().at("sequence"))},
                {"after_priority", json::serialize(messages.back().at("priority"))}};
    }
  }

  // Batches grow only while the reader keeps up, so that a slow reader withholds few messages from other
  // consumers. With BOTHRESH set they never grow, since a crash would count as a backout of messages that the
  // reader never saw.
  void consume() {
    for (std::uint64_t batch = arguments_.backOut ? maxBatch : 1; left_ > 0;) {
      const json::value got = remote_.ask(
          {"POST",
           path_ + "/get" +
               query(batch, {{"tie", "true"}, {"wait", fmt::format("{}ms", arguments_.wait.count())}})},
          arguments_.wait);
      if (got.at("messages").as_array().empty()) return;
      remote_.stay();
      const Clock::time_point start = Clock::now();
      handOver(got.at("messages").as_array(), "/api/units/" + textOf(got.at("unit")));
      if (arguments_.backOut) return;
      batch = Clock::now() - start < 100ms && got.at("backout_threshold") == 0 ? std::min(2 * batch, maxBatch)
                                                                               : 1;
    }
  }

 private:
  [[nodiscard]] std::string query(std::uint64_t batch, Parameters parameters) const {
    parameters.insert(arguments_.parameters.begin(), arguments_.parameters.end());
    parameters.emplace("limit", std::to_string(std::min(batch, left_)));
    return queryOf(parameters);
  }

  [[nodiscard]] std::string lineOf(const json::value& message) const {
    if (arguments_.json) return json::serialize(message) + "\n";
    const std::string body = bytesOf(message, "body").value_or("");
    return (output_.isTerminal() ? printable(body) : body) + "\n";
  }

  // Commits only the messages that have reached the reader.
  void handOver(const json::array& messages, const std::string& unit) {
    size_t arrived = 0;
    std::exception_ptr failure;
    try {
      for (; arrived < messages.size(); ++arrived) output_.handOver(lineOf(messages[arrived]));
    } catch (const std::system_error& error) {
      failure = std::make_exception_ptr(
          Problem(fmt::format("{}; the unread messages are still in the queue", error.what()),
                  "use --count to get only some"));
    }
    output_.sync();
    remote_.call(
        {"POST", arguments_.backOut ? unit + "/backout" : fmt::format("{}/commit?count={}", unit, arrived)});
    if (failure) std::rethrow_exception(failure);
    left_ -= arrived;
  }

  const Arguments& arguments_;
  Output output_;
  Remote remote_;
  std::string path_;
  std::uint64_t left_;
};

}  // namespace

int get(const Arguments& arguments) {
  Getter getter(arguments);
  arguments.browse ? getter.browse() : getter.consume();
  return succeeded;
}

}  // namespace topicbridge::cli
