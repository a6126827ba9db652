#include "capture/sites/site_rows.h"

#include "capture/sites/sites.h"

bool mp_site_rows_add(struct mp_rows *rows, struct mp_profile *profile)
{
    if (!profile)
        return false;
    struct mp_sites *sites = mp_sites_new_unnamed(profile);
    for (guint i = 0; i < profile->objects->len; i++) {
        const struct mp_object *object = &g_array_index(profile->objects, struct mp_object, i);
        const struct mp_alloc_site *site = mp_sites_of_object(sites, object);
        if (object->stack)
            mp_rows_add(rows, MP_ROW_SITE, object->id,
                        site->location ? site->location->id : MP_NULL, site->frame_depth,
                        mp_rows_text(rows, site->variable), mp_rows_text(rows, site->type));
    }
    mp_sites_free(sites);
    mp_profile_close(profile);
    return true;
}

bool mp_site_rows_commit(struct mp_db_writer *writer, struct mp_error *err)
{
    MP_AUTO_ROWS struct mp_rows rows = mp_rows_empty();
    return mp_site_rows_add(&rows, mp_db_writer_profile(writer, err)) &&
           (rows.count == 0 || mp_db_writer_commit(writer, &rows, err));
}
