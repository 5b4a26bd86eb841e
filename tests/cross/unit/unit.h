/* Stands in for tests/unit/unit.h where only libc is at hand, as when cross-compiling. It has the
 * part of cmocka that the portable tests use. The first failure ends the program. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define G_GNUC_UNUSED __attribute__((unused))
#define G_N_ELEMENTS(array) (sizeof(array) / sizeof *(array))
#define TEST(name) static void name(void **state G_GNUC_UNUSED)

struct CMUnitTest {
    const char *name;
    void (*run)(void **state);
};

#define cmocka_unit_test(test)                                                                     \
    {                                                                                              \
#test, test                                                                                \
    }
#define cmocka_run_group_tests(tests, set_up, tear_down) run_tests(tests, G_N_ELEMENTS(tests))

static inline int run_tests(const struct CMUnitTest *tests, size_t n_tests)
{
    for (size_t i = 0; i < n_tests; i++) {
        fprintf(stderr, "%s\n", tests[i].name);
        tests[i].run(NULL);
    }
    fprintf(stderr, "%zu tests passed\n", n_tests);
    return 0;
}

#define fail_msg(...) (fprintf(stderr, __VA_ARGS__), exit(1))
#define assert_true(x) ((x) ? (void)0 : fail_msg("%s:%d: failed: %s\n", __FILE__, __LINE__, #x))
#define assert_false(x) assert_true(!(x))
#define assert_null(x) assert_true((x) == NULL)
#define assert_non_null(x) assert_true((x) != NULL)
#define assert_int_equal(a, b) assert_true((uintmax_t)(a) == (uintmax_t)(b))
#define assert_int_not_equal(a, b) assert_true((uintmax_t)(a) != (uintmax_t)(b))
#define assert_ptr_equal(a, b) assert_true((const void *)(a) == (const void *)(b))
#define assert_string_equal(a, b) assert_true(strcmp(a, b) == 0)
#define assert_memory_equal(a, b, size) assert_true(memcmp(a, b, size) == 0)
