#include "sm/manager.h"

#include <errno.h>

#include "base/error.h"
#include "sa/subscriptions.h"
#include "sm/holdings.h"
#include "sm/naming.h"
#include "sm/traps.h"

static const SweepOrder discover_anew = {.discovers = true, .look = LOOK_AT_SWITCHES};

static void receive(void *data, const Mad *mad)
{
    Manager *manager = data;
    if (mad->length < MAD_HEADER_SIZE)
        return;
    unsigned class = get8(mad->bytes, MAD_CLASS), method = get8(mad->bytes, MAD_METHOD);
    bool is_response = get8(mad->bytes, MAD_IS_RESPONSE);
    if (mad->timed_out || is_response) {
        /* One of our own answers can come back undelivered, with a TID that is not ours. */
        if (class == CLASS_DIRECTED_SMP && !(mad->timed_out && is_response))
            requests_receive(manager->subnet.requests, mad);
        if (class == CLASS_PERFORMANCE)
            collector_receive(manager->health.collector, mad);
        if (class == CLASS_SA && get16(mad->bytes, MAD_ATTRIBUTE) == ATTR_NOTICE)
            subscriptions_receive(manager->registry->subscriptions, mad);
        if (class == CLASS_SA && get16(mad->bytes, MAD_ATTRIBUTE) == ATTR_MEMBER_RECORD)
            group_census_receive(&manager->election.census, mad);
    } else if (class == CLASS_SA) {
        sa_receive(manager->sa, mad);
    } else if (method == METHOD_TRAP) {
        traps_receive(&manager->scheduler, manager->transport, mad);
        election_overhear(&manager->election, mad);
    } else if (method == METHOD_GET || method == METHOD_SET) {
        election_receive(&manager->election, mad);
    }
}

static void on_link_lost(void *data, const DevicePort *port, bool has_failed)
{
    Manager *manager = data;
    if (device_port_state(port) != PORT_ACTIVE)
        return;
    if (device_port_is_trunk(port))
        cables_add_known(&manager->cables, cable_at(port));
    if (has_failed)
        cables_note_failure(&manager->cables, port);
}

static void on_device_lost(void *data, const Device *device)
{
    Manager *manager = data;
    for (unsigned number = 1; number <= device->n_ports; number++)
        troubles_drop(&manager->subnet.troubles, &device->ports[number]);
}

static void on_registry_changed(void *data)
{
    Manager *manager = data;
    if (registry_has_writes(manager->registry))
        scheduler_trees_changed(&manager->scheduler);
    registry_store_save_soon(&manager->store);
    mirror_update(&manager->election.mirror, false);
}

static RequestLimits request_limits(const SmConfig *config)
{
    uint64_t window = config->max_wire_smps ? config->max_wire_smps : MOST_REQUESTS_IN_FLIGHT;
    return (RequestLimits){
        (unsigned)MIN(window, MOST_REQUESTS_IN_FLIGHT), (unsigned)config->max_wire_smps_per_device,
        (unsigned)config->transaction_timeout, (unsigned)config->transaction_retries,
        (unsigned)config->long_transaction_timeout};
}

static SaSettings sa_settings(const SmConfig *config)
{
    uint64_t highest =
        config->use_original_extended_sa_rates_only ? RATE_CODE_UP_TO_EDR : RATE_CODE_HIGHEST;
    return (SaSettings){config->subnet_prefix, config->sa_key, (uint8_t)config->subnet_timeout,
                        (uint8_t)MIN(config->max_rate_enum, highest),
                        MILLISECONDS(config->max_msg_fifo_timeout)};
}

static void assemble(Manager *manager, const ManagerSetup *setup)
{
    Subnet *subnet = &manager->subnet;
    *subnet = (Subnet){setup->config, setup->clock, setup->log,
                       .requests = requests_new(&manager->election.fence.transport, setup->clock,
                                                setup->log, request_limits(setup->config))};
    subnet->transport = setup->transport;
    inventory_init(&subnet->inventory);
    subnet->inventory.link_lost = on_link_lost;
    subnet->inventory.device_lost = on_device_lost;
    subnet->inventory.listener = manager;
    troubles_init(&subnet->troubles, &subnet->inventory, setup->clock, setup->log);
    policy_store_init(&subnet->policies, setup->state_folder, setup->port_guid);
    keyring_init(&subnet->keyring, setup->state_folder, setup->port_guid);

    manager->transport = setup->transport;
    manager->registry = registry_new(setup->clock, setup->log, on_registry_changed, manager);
    manager->sa = sa_new(&(SaContext){.transport = setup->transport,
                                      .clock = setup->clock,
                                      .registry = manager->registry,
                                      .settings = sa_settings(setup->config),
                                      .holdings = {holdings_read, manager}});
    election_init(&manager->election, subnet, setup->transport, scheduler_take_news,
                  &manager->scheduler);
    manager->election.own_guid = setup->port_guid;
    cables_init(&manager->cables, setup->clock, setup->log);
    legacy_init(&manager->legacy, &manager->election, &manager->hold, &manager->lids,
                manager->registry);
    scheduler_init(&manager->scheduler,
                   &(SweepParts){subnet, &manager->election, manager->sa, manager->registry,
                                 &manager->hold, &manager->lids, &manager->legacy});
    health_init(&manager->health, &manager->scheduler, setup->transport);
    rebalancer_init(&manager->rebalancer, &manager->scheduler);
}

static bool read_state(Manager *manager, const ManagerSetup *setup, GError **error)
{
    if (!setup->config->dry_run && g_mkdir_with_parents(setup->state_folder, 0755) < 0)
        return error_set_errno(error, errno, "cannot make the state folder %s (OSM_CACHE_DIR)",
                               setup->state_folder);
    g_autofree char *hold_path =
        g_strdup_printf("%s/tacet-hold." GUID_FMT, setup->state_folder, setup->port_guid);
    registry_store_init(&manager->store, manager->registry, setup->state_folder, setup->port_guid,
                        setup->config);
    return hold_init(&manager->hold, &manager->cables, hold_path, error) &&
           lid_store_init(&manager->lids, setup->state_folder, setup->port_guid, setup->config,
                          setup->clock, setup->log, error);
}

bool manager_prepare(Manager *manager, const SmConfig *config, GError **error)
{
    Subnet *subnet = &manager->subnet;
    if (!policy_store_check(&subnet->policies, config, error) ||
        !keyring_add(&subnet->keyring, config, error))
        return false;
    requests_set_spare_keys(subnet->requests, subnet->keyring.keys, subnet->keyring.n_to_try);
    return true;
}

Manager *manager_new(const ManagerSetup *setup, GError **error)
{
    g_autoptr(Manager) manager = g_new0(Manager, 1);
    assemble(manager, setup);
    if (!read_state(manager, setup, error) ||
        !keyring_load(&manager->subnet.keyring, setup->config, setup->log, error) ||
        !manager_prepare(manager, setup->config, error))
        return NULL;
    policy_store_adopt(&manager->subnet.policies, setup->config, setup->log);
    if (manager->hold.is_on)
        log_line(setup->log, LEVEL_MILESTONE,
                 "Starting under hold: new equipment waits for \"tacet fabric admit\"");
    setup->transport->receive = receive;
    setup->transport->receiver = manager;
    if (!setup->config->sm_inactive || setup->config->dry_run)
        election_enter(&manager->election, SM_DISCOVERING);
    scheduler_request(&manager->scheduler, discover_anew);
    return g_steal_pointer(&manager);
}

void manager_free(Manager *manager)
{
    requests_free(manager->subnet.requests);
    health_clear(&manager->health);
    manager->rebalancer.is_running = false;
    scheduler_clear(&manager->scheduler);
    rebalancer_clear(&manager->rebalancer);
    legacy_clear(&manager->legacy);
    lid_store_clear(&manager->lids);
    hold_clear(&manager->hold);
    cables_clear(&manager->cables);
    election_clear(&manager->election);
    sa_free(manager->sa);
    registry_store_clear(&manager->store);
    registry_free(manager->registry);
    policy_store_clear(&manager->subnet.policies);
    keyring_clear(&manager->subnet.keyring);
    troubles_clear(&manager->subnet.troubles);
    inventory_clear(&manager->subnet.inventory);
    g_free(manager);
}

static bool changes_ports(const SmConfig *a, const SmConfig *b)
{
    for_each_setting (option, &sm_options)
        if (option->effect == EFFECT_ON_DEVICES && !option_equal(option, a, b))
            return true;
    return false;
}

void manager_configure(Manager *manager, const SmConfig *config)
{
    Subnet *subnet = &manager->subnet;
    bool must_rewrite = changes_ports(subnet->config, config);
    bool has_new_policy = policy_store_adopt(&subnet->policies, config, subnet->log);
    bool has_new_routes = !route_options_equal(subnet->config->routes, config->routes);
    bool keeps_interval = subnet->config->sweep_interval == config->sweep_interval;
    SaSettings settings = sa_settings(config);
    subnet->config = config;
    naming_apply_to_all(subnet);
    requests_set_limits(subnet->requests, request_limits(config));
    sa_configure(manager->sa, &settings);
    registry_store_configure(&manager->store, config);
    health_configure(&manager->health);
    election_reconsider(&manager->election);
    if (!keeps_interval)
        scheduler_rearm(&manager->scheduler);
    if (manager->election.state == SM_MASTER)
        scheduler_request(&manager->scheduler,
                          (SweepOrder){.look = must_rewrite ? LOOK_AT_EVERY_PORT : LOOK_AT_SWITCHES,
                                       .replans = must_rewrite || has_new_policy || has_new_routes,
                                       .rewrites_ports = must_rewrite});
}

bool manager_is_settled(const Manager *manager)
{
    const Scheduler *scheduler = &manager->scheduler;
    return scheduler->is_up && !scheduler->is_wanted && !sweep_is_running(scheduler->sweep) &&
           !registry_has_writes(manager->registry);
}
