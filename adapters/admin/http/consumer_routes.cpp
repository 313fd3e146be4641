#include <fmt/format.h>

#include "adapters/admin/http/admin_json.h"
#include "adapters/admin/http/routes.h"

namespace topicbridge::http {
namespace {

using namespace std::chrono_literals;

Consumers& consumersOf(const Call& call) { return call.gateway.bus().consumers; }

Consumers::Query queryOf(Call& call, size_t usualLimit) {
  return {call.user, call.name, call.text("correlation_id"),
          call.number("limit", 1, Consumers::maxBatch).value_or(usualLimit)};
}

void browse(Call& call) {
  const Consumers::Query query = queryOf(call, Consumers::maxBatch);
  IndexQuery resume{.after = std::min<Sequence>(call.number("after", 0, UINT64_MAX).value_or(0), INT64_MAX)};
  if (const auto priority = call.number("after_priority", 0, maxPriority))
    resume.afterPriority = static_cast<unsigned>(*priority);
  call.finishQuery();
  // Browsing sees only stored messages, so it waits for those that the status has counted already.
  call.whenTried(
      [&call, query, resume] { call.answer(messagesJson({consumersOf(call).browse(query, resume)})); });
}

void get(Call& call) {
  Consumers::Query query = queryOf(call, 1);
  const auto wait = call.duration("wait", maxWait).value_or(0s);
  const bool tied = call.flag("tie") == true;
  const auto lease = call.duration("lease", 24h).value_or(tied ? 24h : 60s);
  call.finishQuery();
  if (lease < 1s)
    throw Problem("`lease` is less than a second",
                  "set a lease that is long enough for the consumer to commit");

  Consumers& consumers = consumersOf(call);
  const auto waiting = consumers.get(
      std::move(query), wait, lease,
      [call = call.shared_from_this(), &consumers, tied](const Consumers::Got& got) {
        if (tied && !got.unit.empty()) {
          call->exchange->tie(
              [&consumers, unit = got.unit] { return consumers.isOpen(unit); },
              [&consumers, user = call->user, unit = got.unit] { consumers.backOut(user, unit); });
        }
        call->exchange->respond(got.refusal ? responseTo(*got.refusal) : Response{200, messagesJson(got)});
      });
  if (waiting != 0) call.exchange->onAbandoned([&consumers, waiting] { consumers.cancel(waiting); });
}

void commit(Call& call) {
  const size_t count = call.number("count", 0, Consumers::maxBatch).value_or(SIZE_MAX);
  call.finishQuery();
  call.answerWhenStored(
      fmt::format(R"({{"committed":{}}})", consumersOf(call).commit(call.user, call.name, count)));
}

void backOut(Call& call) {
  call.finishQuery();
  call.answerWhenStored(
      fmt::format(R"({{"backed_out":{}}})", consumersOf(call).backOut(call.user, call.name)));
}

void removeSome(Call& call, Sequence last, size_t removed) {
  const size_t more =
      consumersOf(call).removeThrough({call.user, call.name, std::nullopt, Consumers::maxBatch}, last);
  if (more == 0) {
    call.answer(fmt::format(R"({{"removed":{}}})", removed));
  } else {
    call.whenStored([&call, last, removed = removed + more] { removeSome(call, last, removed); });
  }
}

void remove(Call& call) {
  const auto through = call.number("through", 0, UINT64_MAX);
  call.finishQuery();
  if (!through)
    throw Problem("`through` is missing", "add ?through= with the sequence of the last message to remove");
  removeSome(call, *through, 0);
}

}  // namespace

std::vector<ApiRoute> consumerRoutes() {
  // Some clients cannot POST without a body. An unread body would end the connection, and with it any tied
  // unit of work.
  const auto pastBody = [](void (*serve)(Call&)) {
    return [serve](Call& call) {
      call.withBody(kibibyte, [&call, serve](const std::string& /*body*/) { serve(call); });
    };
  };
  return {{"GET", "/api/queues/{name}/messages", Role::none, browse},
          {"DELETE", "/api/queues/{name}/messages", Role::none, remove},
          {"POST", "/api/queues/{name}/get", Role::none, pastBody(get)},
          {"POST", "/api/units/{name}/commit", Role::none, pastBody(commit)},
          {"POST", "/api/units/{name}/backout", Role::none, pastBody(backOut)}};
}

}  // namespace topicbridge::http
