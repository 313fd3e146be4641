#pragma once

#include "bridge/adapter.h"

namespace topicbridge::amqp {

std::unique_ptr<Source> makeSource(const LinkContext& context, Observer& observer, Inlet& inlet);

}  // namespace topicbridge::amqp
