#include <proton/disposition.h>

#include "adapters/amqp/listener/incoming_link.h"

namespace topicbridge::amqp {
namespace {

enum Code : std::uint8_t { declareCode = 0x31, dischargeCode, declaredCode };

Described commandIn(std::string_view message) {
  for (;;) {
    const Described part(message);
    std::string_view value = part.value;
    if (part.code == section::value) return Described(value);
  }
}

}  // namespace

CoordinatorLink::CoordinatorLink(LinkTools& tools, pn_link_t* link) : IncomingLink(tools, link) {
  pn_data_t* const capabilities = pn_terminus_capabilities(pn_link_target(link));
  pn_data_clear(capabilities);
  putSymbols(capabilities, {"amqp:local-transactions", "amqp:multi-txns-per-ssn", "amqp:multi-ssns-per-txn"});
}

void CoordinatorLink::take(pn_delivery_t* delivery, std::string_view bytes) {
  try {
    const Described command = commandIn(bytes);
    Data data;
    pn_data_t* const fields = data.open(command.value);
    if (command.code == declareCode || command.name == "amqp:declare:list") {
      declare(delivery, fields);
    } else if (command.code == dischargeCode || command.name == "amqp:discharge:list") {
      discharge(delivery, fields);
    } else {
      throw Undecodable("the message is neither declare nor discharge");
    }
  } catch (const Undecodable&) {
    throw Refusal(Reason::format, "a coordinator takes only declare and discharge",
                  "send messages on another link");
  }
}

void CoordinatorLink::declare(pn_delivery_t* delivery, pn_data_t* fields) {
  if (pn_data_next(fields) && pn_data_type(fields) != PN_NULL)
    throw Refusal(Reason::options, "the bus does not support distributed transactions",
                  "use a local transaction");
  tools().afterStored([link = link(), delivery, id = tools().transactions.declare(link())] {
    pn_data_t* const answer = pn_disposition_data(pn_delivery_local(delivery));
    pn_data_put_list(answer);
    pn_data_enter(answer);
    pn_data_put_binary(answer, bytesOf(id));
    pn_data_exit(answer);
    pn_delivery_update(delivery, declaredCode);
    pn_delivery_settle(delivery);
    topUp(link);
  });
}

void CoordinatorLink::discharge(pn_delivery_t* delivery, pn_data_t* fields) {
  const std::string id(pn_data_next(fields) ? textAt(fields).value_or("") : "");
  const bool fail = pn_data_next(fields) && pn_data_get_bool(fields);
  tools().transactions.find(id);
  try {
    tools().transactions.discharge(id, fail);
    answer(delivery);
  } catch (const Refusal& refusal) {
    tools().report(refusal);
    // Qpid JMS takes the condition amqp:transaction:rollback, and no other, to mean an outcome in doubt.
    answer(delivery, refusal, tools().isQpidJms ? nullptr : "amqp:transaction:rollback");
  }
}

void CoordinatorLink::end(LinkEnd how) {
  tools().transactions.rollBackAll(link(), how != LinkEnd::dismissed);
}

}  // namespace topicbridge::amqp
