/* Messages that depend on each other arrive on separate connections. */
#include "../../../collector_rig.h"
#include "../../scratch_dir.h"
#include "record/ingest/connection.h"

TestSuite(connection, .init = scratch_enter, .fini = scratch_leave);

static void send_hello(int link, uint64_t token, uint64_t parent_token)
{
    g_autoptr(GByteArray) script = g_byte_array_new();
    script_hello(script, SCRIPT_PID + (int32_t)token, token, parent_token);
    script_send(link, script->data, script->len);
}

/* The lock holds the collector still, as if it were preempted between two accepts. */
Test(connection, a_late_message_is_handled_before_that_of_a_later_connection)
{
    struct mp_error err;
    struct mp_plan plan;
    if (!mp_plan_choose(&(struct mp_source_options){.name = "signal"}, &plan, &err))
        cr_skip_test("%s", err.message);
    struct rig rig = rig_open(&plan, "capture");
    g_mutex_lock(&rig.collector->lock);
    int parent = rig_begin(&rig, NULL, 0);
    cr_assert(mp_connections_accept(rig.collector));
    send_hello(parent, 1, 0);
    int child = rig_begin(&rig, NULL, 0);
    send_hello(child, 2, 1);
    cr_assert(mp_connections_accept(rig.collector));
    g_mutex_unlock(&rig.collector->lock);

    char refusal[256];
    script_finish(child, refusal, sizeof refusal);
    script_finish(parent, refusal, sizeof refusal);
    rig_close(&rig);
    assert_query("capture",
                 "SELECT child.pid - parent.pid FROM process child"
                 " JOIN process parent ON parent.id = child.parent_id",
                 "1");
}
