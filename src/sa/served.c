#include "sa/served.h"

#include "sa/fabric_records.h"
#include "sa/path_records.h"
#include "sa/registry_records.h"
#include "wire/registry.h"

static unsigned answer_class_port_info(Query *query)
{
    enum { RESPONSE_TIME_268_MS = 16 };
    uint8_t *record = query_add_record(query);
    put(record, CLASS_PORT_BASE_VERSION, 1);
    put(record, CLASS_PORT_CLASS_VERSION, SA_CLASS_VERSION);
    put(record, CLASS_PORT_CAPABILITIES,
        SA_CAN_MULTICAST | SA_CAN_MULTIPATH | SA_CAN_MATCH_CAPABILITIES);
    put(record, CLASS_PORT_CAPABILITIES_2,
        SA_CAN2_QOS | SA_CAN2_MATCH_CAPABILITIES_2 | SA_CAN2_MFT_TOP | SA_CAN2_ALIAS_GUIDS |
            SA_CAN2_EXTENDED_SPEEDS | SA_CAN2_SEND_ONLY_FULL_MEMBER | SA_CAN2_WIDTH_2X |
            SA_CAN2_HDR | SA_CAN2_NDR);
    put(record, CLASS_PORT_RESPONSE_TIME, RESPONSE_TIME_268_MS);
    put(record, CLASS_PORT_REDIRECT_QP, 1);
    put(record, CLASS_PORT_REDIRECT_Q_KEY, SA_Q_KEY);
    put(record, CLASS_PORT_TRAP_Q_KEY, SA_Q_KEY);
    return STATUS_OK;
}

static const RecordKind class_port_info = {ATTR_CLASS_PORT_INFO, SERVES(METHOD_GET),
                                           CLASS_PORT_INFO_SIZE, .answer = answer_class_port_info};

/* The commonest first. */
static const RecordKind *const kinds[] = {
    &path_records,
    &member_records,
    &class_port_info,
    &node_records,
    &port_info_records,
    &link_records,
    &switch_info_records,
    &sm_info_records,
    &lft_records,
    &mft_records,
    &pkey_table_records,
    &sl_to_vl_records,
    &vl_arbitration_records,
    &multipath_records,
    &service_records,
    &guid_records,
    &inform_info,
    &inform_records,
};

const RecordKind *served_kind(unsigned attribute)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (kinds[i]->attribute == attribute)
            return kinds[i];
    return NULL;
}
