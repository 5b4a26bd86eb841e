/* What real hardware, the kernel or a Linux client would refuse or be harmed by. */
#pragma once

/* RULE(identifier, name, racy). A blameless manager can break a racy rule when a fault makes what
 * it has read untrue, so those are not held against it for a while after each fault. */
#define MODEL_RULES(RULE)                                                                          \
    RULE(RULE_AGENTS_FIRST, "agents-before-issm", false)                                           \
    RULE(RULE_MAD_HEADER, "mad-header", false)                                                     \
    RULE(RULE_MAD_LENGTH, "mad-length", false)                                                     \
    RULE(RULE_MAD_ADDRESS, "mad-address", false)                                                   \
    RULE(RULE_UNIQUE_TID, "unique-tid", false)                                                     \
    RULE(RULE_TIMEOUT, "timeout-on-requests-only", false)                                          \
    RULE(RULE_RMPP, "rmpp", false)                                                                 \
    RULE(RULE_SA_REPLY, "sa-reply", false)                                                         \
    RULE(RULE_PATH_RECORD, "path-record-is-true", true)                                            \
    RULE(RULE_DIRECTED_ROUTE, "directed-route", false)                                             \
    RULE(RULE_ONLY_SWITCHES_FORWARD, "only-switches-forward", true)                                \
    RULE(RULE_AGENT_QUEUE, "agent-queue", true)                                                    \
    RULE(RULE_ATTRIBUTE, "attribute-of-this-node", true)                                           \
    RULE(RULE_OWN_LINK, "adapter-port-by-its-own-link", true)                                      \
    RULE(RULE_LID, "valid-lid", false)                                                             \
    RULE(RULE_LIVE_LID, "live-lid-stays", false)                                                   \
    RULE(RULE_NO_CHANGE_FIELD, "no-change-field", false)                                           \
    RULE(RULE_STATE_ORDER, "port-state-order", true)                                               \
    RULE(RULE_BASE_PORT_0, "base-port-0", true)                                                    \
    RULE(RULE_LINK_PARAMETERS, "link-parameters", true)                                            \
    RULE(RULE_READY_BEFORE_ACTIVE, "ready-before-active", true)                                    \
    RULE(RULE_REREGISTER, "client-reregister", true)                                               \
    RULE(RULE_TABLE_CAP, "table-cap", true)                                                        \
    RULE(RULE_TABLE_ENTRY, "table-entry", true)                                                    \
    RULE(RULE_PKEY_INDEX, "pkey-index-stays", false)                                               \
    RULE(RULE_TRAP_REPRESS, "trap-repress", true)                                                  \
    RULE(RULE_TRANSIENT_LOOP, "no-transient-loop", false)

#define AS_IDENTIFIER(identifier, name, racy) identifier,
typedef enum { MODEL_RULES(AS_IDENTIFIER) N_MODEL_RULES } ModelRule;
#undef AS_IDENTIFIER
