#include <criterion/criterion.h>

#include "util/strides.h"

Test(strides, crowding_follows_the_power_of_two_up_to_a_page)
{
    cr_assert_eq(mp_stride_crowding(8), 1);
    cr_assert_eq(mp_stride_crowding(4160), 1);
    cr_assert_eq(mp_stride_crowding(1536), 8);
    cr_assert_eq(mp_stride_crowding(-4096), 64);
    cr_assert_eq(mp_stride_crowding(1 << 20), 64);
}

Test(strides, evenly_spaced_copies_share_one_step)
{
    const uint64_t copies[] = {100000, 101000, 102000, 103000};
    cr_assert_eq(mp_stride_before_unrolling(4000, copies[2], copies, 4), 1000);
    cr_assert_eq(mp_stride_before_unrolling(-4000, copies[0], copies, 4), -1000);
}

Test(strides, other_arrays_and_fields_are_no_copies)
{
    const uint64_t arrays[] = {100000, 502000}, fields[] = {100000, 100008};
    cr_assert_eq(mp_stride_before_unrolling(4000, arrays[0], arrays, 2), 4000);
    cr_assert_eq(mp_stride_before_unrolling(4000, fields[0], fields, 2), 4000);
}
