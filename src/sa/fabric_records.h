/* The records that describe the fabric: nodes, ports, links, managers and every device's tables. */
#pragma once

#include "sa/query.h"

extern const RecordKind node_records, port_info_records, link_records, switch_info_records,
    sm_info_records, lft_records, mft_records, pkey_table_records, sl_to_vl_records,
    vl_arbitration_records;
