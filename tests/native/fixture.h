/* For tests of a process's figures: a connected QP on the mock, and how the figures have grown. */
#ifndef TESTS_NATIVE_FIXTURE_H
#define TESTS_NATIVE_FIXTURE_H

#include "rig.h"
#include "unit.h"

#include <anyverbs/anyverbs.h>

static struct rig rig;
static struct ibv_qp *qp; /* RC, with the ibv_wr_* calls */
static struct anyverbs_figures before;

static struct anyverbs_figures figures_now(void)
{
    struct anyverbs_figures *read = NULL;
    struct anyverbs_figures figures = {0};
    if (anyverbs_read_figures(ANYVERBS_WHOLE_RUN, &read) == 0)
        figures = *read;
    anyverbs_free_figures(read);
    return figures;
}

#define GROWTH(field) (figures_now().field - before.field)
#define assert_volume(direction, messages, bytes)                   \
    do {                                                            \
        assert_int_equal(GROWTH(direction##_messages), (messages)); \
        assert_int_equal(GROWTH(direction##_bytes), (bytes));       \
    } while (0)

static int set_up(void **state)
{
    (void)state;
    rig = rig_open(RIG_ROCE);
    qp = rig_ready_qp(&rig, IBV_QPT_RC, true);
    rig_complete(rig.cq, (struct ibv_wc){.qp_num = qp->qp_num}); /* it ends an earlier wait */
    before = figures_now();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    MUST(ibv_destroy_qp(qp) == 0);
    rig_close(&rig);
    return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

#endif
