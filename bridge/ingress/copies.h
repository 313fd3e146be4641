#pragma once

#include "bridge/routing/router.h"
#include "bridge/store/record.h"

namespace topicbridge {

// Has the copy leave in that format and character set. The copy then refers to `form`.
void setForm(Copy& copy, const Form& form);

// What a queue must keep of a delivery, beside the message. The copy refers to the plan and the delivery.
Copy copyOf(const Plan& plan, const Delivery& delivery, const Message& message);

}  // namespace topicbridge
