#pragma once

#include <proton/condition.h>

#include <string>

#include "bridge/bus/refusal.h"

// A refusal of the bus as an AMQP error, which a JMS client turns into the matching exception.
namespace topicbridge::amqp {

const char* conditionOf(const Refusal& refusal);
// The cause, and the fix.
std::string descriptionOf(const Refusal& refusal);
void setCondition(pn_condition_t* condition, const Refusal& refusal, const char* name = nullptr);

}  // namespace topicbridge::amqp
