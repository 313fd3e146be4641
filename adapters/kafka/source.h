#pragma once

#include "bridge/adapter.h"

namespace topicbridge::kafka {

std::unique_ptr<Source> makeSource(const LinkContext& context, Observer& observer, Inlet& inlet);

}  // namespace topicbridge::kafka
