#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "adapters/admin/http/server.h"
#include "bridge/runtime/gateway.h"

namespace topicbridge::http {

class Call;

struct ApiRoute {
  std::string method;
  std::string path;  // With at most one {name}, which may hold slashes.
  Role role;         // The least that a caller needs. With Role::none, the bus's grants decide.
  std::function<void(Call&)> serve;
  std::string action;  // If the route changes something, the audit trail's word for that.
};

// Who the audit trail says has made a request.
AuditTrail::Actor actorOf(const std::string& user, const Exchange& exchange);

// One request by a logged-in user to one route. The getters throw Problem, which becomes the response.
class Call : public std::enable_shared_from_this<Call> {
 public:
  Call(Gateway& served, const ApiRoute& route, std::shared_ptr<Exchange> from, std::string caller,
       std::string inPath);

  // Each getter consumes a query parameter. Call finishQuery() afterwards, which refuses any that is left.
  std::vector<std::string> texts(const std::string& key);
  std::optional<std::string> text(const std::string& key);
  std::optional<std::uint64_t> number(const std::string& key, std::uint64_t least, std::uint64_t most);
  std::optional<bool> flag(const std::string& key);
  std::optional<std::chrono::milliseconds> duration(const std::string& key, std::chrono::hours most);
  // In milliseconds since 1970. A time such as 10m is that long before `now`.
  std::optional<std::int64_t> moment(const std::string& key, std::int64_t now);
  // A topic pattern, whose wildcards the parameter `syntax` may name.
  std::optional<Pattern> pattern(const std::string& key);
  // Reads `cursor`, which is a cursorText() of that many numbers. Without it, they stay as they are.
  void cursor(std::span<std::uint64_t> numbers);
  void finishQuery() const;

  [[nodiscard]] Role role() const { return gateway.bus().authority.roleOf(user); }
  // Throws Refusal unless the user has that role or a higher one.
  void require(Role least) const;
  // Adds the route's action to the audit trail. Call it in the task that makes the change.
  void record(std::string target, std::string detail = "", bool refused = false) const;

  // These run `step` now, once the body has come, or once the store is synced. A Problem that it throws
  // becomes the response. If it refuses a change, or the user, it is audited too.
  void attempt(const Task& step);
  void withBody(std::uint64_t limit, std::function<void(std::string)> step);
  void whenStored(Task step);
  // Like whenStored(), but also runs `step` if the sync fails, so that a failing disk does not block reading.
  void whenTried(Task step);
  // Runs `step` after other work has had its turn.
  void later(Task step);
  void answer(std::string json) { exchange->respond({200, std::move(json)}); }
  void answerWhenStored(std::string json);

  Gateway& gateway;
  const std::shared_ptr<Exchange> exchange;
  const std::string user;
  const std::string name;  // What stands in the path for the route's {name}.

 private:
  const ApiRoute& route_;
  std::multimap<std::string, std::string> query_;
  std::vector<std::string> known_;
};

// Gives {"error", "fix"}, and for a Refusal also {"reason", "reason_name"}. `accepted` counts the messages
// that were taken before the problem.
Response responseTo(const Problem& problem, std::optional<size_t> accepted = std::nullopt);

// Where a listing goes on, for the field `next` of its answer.
std::string cursorText(std::span<const std::uint64_t> numbers);

// A path that GET can fetch without a login.
struct Page {
  std::string path;
  std::function<Response()> make;
};

}  // namespace topicbridge::http
