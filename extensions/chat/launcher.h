/* /launch: the node, where there is a choice; then one of that node's launchers; then its form. */
#pragma once

#include "extensions/chat/buttons.h"
#include "extensions/chat/exchange.h"

void launcher_offer(struct exchange *exchange);
void launcher_press(struct exchange *exchange, const struct button *button);
