/* The functions of libibumad that are defined here take the place of the real ones. */
#include "unit/unit.h"

#include <endian.h>
#include <errno.h>
#include <infiniband/umad.h>

#include "transport/umad_port.h"

enum { DOWN = 1, INIT = 2, ACTIVE = 4 };

static umad_port_t ports[4];
static int n_ports;

int umad_init(void)
{
    return 0;
}

int umad_get_cas_names(char cas[][UMAD_CA_NAME_LEN], int max)
{
    for (int i = 0; i < MIN(n_ports, max); i++)
        g_strlcpy(cas[i], ports[i].ca_name, UMAD_CA_NAME_LEN);
    return n_ports;
}

int umad_get_ca(const char *ca_name, umad_ca_t *ca)
{
    ca->ports[1] = &ports[ca_name[strlen("mlx5_")] - '0'];
    return 0;
}

int umad_release_ca(umad_ca_t *ca G_GNUC_UNUSED)
{
    return 0;
}

int umad_open_port(const char *ca_name G_GNUC_UNUSED, int portnum G_GNUC_UNUSED)
{
    errno = EACCES;
    return -EIO;
}

static void add_port(const char *link_layer, unsigned state, uint32_t capabilities)
{
    umad_port_t *port = &ports[n_ports];
    *port = (umad_port_t){.portnum = 1,
                          .state = state,
                          .capmask = htobe32(capabilities),
                          .port_guid = htobe64(0x100 + (uint64_t)n_ports)};
    g_snprintf(port->ca_name, sizeof port->ca_name, "mlx5_%d", n_ports++);
    g_strlcpy(port->link_layer, link_layer, sizeof port->link_layer);
}

static void assert_refused(Guid guid, const char *cause)
{
    UmadPort port;
    g_autoptr(GError) error = NULL;
    assert_false(umad_port_choose(&port, guid, &error));
    assert_error(error, cause);
}

TEST(only_an_infiniband_port_is_chosen_and_a_cabled_one_first)
{
    UmadPort port;
    assert_refused(GUID_NONE, "no InfiniBand device");
    add_port("Ethernet", ACTIVE, 0);
    add_port("InfiniBand", ACTIVE, 0x400);
    assert_refused(GUID_NONE, "mlx5_0 port 1 (0x0000000000000100, Ethernet)");
    add_port("InfiniBand", DOWN, 0);
    add_port("InfiniBand", INIT, 0);
    assert_refused(0x100, "no port with the GUID 0x0000000000000100");
    assert_true(umad_port_choose(&port, 0x102, NULL));
    assert_string_equal(port.name, "mlx5_2 port 1");
    assert_true(umad_port_choose(&port, GUID_NONE, NULL));
    assert_string_equal(port.name, "mlx5_3 port 1");

    g_autoptr(GError) error = NULL;
    assert_false(umad_port_open(&port, &error));
    assert_error(error, "mlx5_3 port 1: Permission denied");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_an_infiniband_port_is_chosen_and_a_cabled_one_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
