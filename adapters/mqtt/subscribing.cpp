#include "adapters/mqtt/subscribing.h"

namespace topicbridge::mqtt {
namespace {

constexpr size_t maxUnanswered = 64;

struct Progress {
  std::function<void(const std::string&, Client::Answer)> send;
  std::function<void(const CodeOfFilter&)> done;
  std::vector<std::string> filters;
  size_t sent = 0;
  CodeOfFilter codes;
};

void sendMore(const std::shared_ptr<Progress>& progress) {
  if (progress->codes.size() == progress->filters.size()) progress->done(progress->codes);
  while (progress->sent < std::min(progress->filters.size(), progress->codes.size() + maxUnanswered)) {
    const std::string& filter = progress->filters[progress->sent++];
    progress->send(filter, [progress, &filter](std::uint8_t code) {
      progress->codes[filter] = code;
      sendMore(progress);
    });
  }
}

void run(Progress work) { sendMore(std::make_shared<Progress>(std::move(work))); }

}  // namespace

void subscribeAll(Client& client, std::vector<std::string> filters, int qos, Client::Retained retained,
                  std::function<void(const CodeOfFilter&)> done) {
  run({[&client, qos, retained](const auto& filter, auto answer) {
         client.subscribe(filter, qos, retained, std::move(answer));
       },
       std::move(done), std::move(filters)});
}

void unsubscribeAll(Client& client, std::vector<std::string> filters,
                    std::function<void(const CodeOfFilter&)> done) {
  run({[&client](const auto& filter, auto answer) { client.unsubscribe(filter, std::move(answer)); },
       std::move(done), std::move(filters)});
}

}  // namespace topicbridge::mqtt
