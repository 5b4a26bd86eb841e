#include "unit/unit.h"

#include "wire/rate.h"
#include "wire/smp.h"

TEST(fields_are_big_endian_and_leave_their_neighbours_alone)
{
    uint8_t bytes[12];
    memset(bytes, 0xFF, sizeof bytes);
    put(bytes, BYTES(0, 8), UINT64_C(0x0102030405060708));
    put(bytes, BITS(8, 4, 20), 0x7ABCDE);
    put(bytes, BITS(11, 5, 1), 0);
    const uint8_t expected[] = {1, 2, 3, 4, 5, 6, 7, 8, 0xFA, 0xBC, 0xDE, 0xFB};
    assert_memory_equal(bytes, expected, sizeof expected);
    assert_int_equal(get64(bytes, BYTES(0, 8)), UINT64_C(0x0102030405060708));
    assert_int_equal(get32(bytes, BITS(8, 4, 20)), 0xABCDE);
    assert_int_equal(get16(bytes, BITS(8, 1, 15)), 0x7ABC);
}

TEST(a_directed_request_and_its_response_have_the_right_bytes)
{
    uint8_t mad[MAD_SIZE];
    smp_init(mad, METHOD_SET, ATTR_PORT_INFO, 0x80000007);
    smp_direct(mad, &(Path){2, {1, 19}});
    const uint8_t header[] = {1, 0x81, 1, 2, 0, 0, 0, 2};
    assert_memory_equal(mad, header, sizeof header);
    assert_memory_equal(mad + 16, "\x00\x15\x00\x00\x80\x00\x00\x07", 8);
    assert_memory_equal(mad + 32, "\xff\xff\xff\xff", 4);
    assert_memory_equal(mad + 128, "\x00\x01\x13\x00", 4);

    mad_make_response(mad, STATUS_BAD_VALUE);
    assert_memory_equal(mad + 3, "\x81\x80\x1c\x00\x02", 5);
}

TEST(a_neutral_set_clears_just_what_must_not_be_echoed)
{
    uint8_t info[SMP_DATA_SIZE], expected[SMP_DATA_SIZE];
    memset(info, 0xFF, sizeof info);
    memset(expected, 0xFF, sizeof expected);
    expected[29] = expected[33] = 0;
    expected[32] = expected[35] = 0xF0;
    expected[51] = 0x7F;
    expected[56] = 0xF8;
    expected[63] = 0xE0;
    port_info_make_neutral(info);
    assert_memory_equal(info, expected, sizeof expected);
}

static unsigned rate_code_of(const uint8_t *info)
{
    return rate_code_within(link_rate_mbps(link_rate_active(info, info)), RATE_CODE_HIGHEST);
}

TEST(extended_speeds_count_only_with_their_capability)
{
    uint8_t info[SMP_DATA_SIZE] = {[31] = 2, [35] = 0x40, [56] = 0x20, [60] = 0x08, [62] = 0x40};
    assert_int_equal(rate_code_of(info), 7); /* 4x QDR */
    info[22] = 0x40;
    assert_int_equal(rate_code_of(info), 17); /* HDR */
    info[22] = 0xC0;
    assert_int_equal(rate_code_of(info), 23); /* XDR */
    info[31] = 16;
    assert_int_equal(rate_code_of(info), 21); /* 2x */
}

TEST(a_rate_is_lowered_to_one_that_the_port_knows)
{
    assert_int_equal(rate_code_within(50000, rate_code_highest_known(0)), 7);
    assert_int_equal(rate_code_within(50000, rate_code_highest_known(CAN2_WIDTH_2X)), 20);
    assert_int_equal(rate_code_within(400000, rate_code_highest_known(0)), 18);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_are_big_endian_and_leave_their_neighbours_alone),
        cmocka_unit_test(a_directed_request_and_its_response_have_the_right_bytes),
        cmocka_unit_test(a_neutral_set_clears_just_what_must_not_be_echoed),
        cmocka_unit_test(extended_speeds_count_only_with_their_capability),
        cmocka_unit_test(a_rate_is_lowered_to_one_that_the_port_knows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
