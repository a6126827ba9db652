#include "own_maps.h"

#include "sys.h"

/* A line is "start-end rwxp offset major:minor inode   path". */
enum { START, END, PERMISSIONS, OFFSET, DEVICE, INODE, FIELD_COUNT };

struct maps_reader {
    uint64_t values[FIELD_COUNT];
    size_t field;
};

/* Every field is read as hexadecimal, which keeps inodes apart as well. */
static void take_letter(struct maps_reader *reader, char letter)
{
    if (letter == (reader->field == START ? '-' : ' '))
        reader->field++;
    else if (reader->field < FIELD_COUNT)
        reader->values[reader->field] =
            reader->values[reader->field] * 16 +
            (uint64_t)(letter <= '9' ? letter - '0' : letter - 'a' + 10);
}

bool mp_own_maps_visit(bool (*visit)(const struct mp_maps_line *line, void *context), void *context)
{
    int fd = mp_sys_open("/proc/thread-self/maps");
    if (fd < 0)
        return false;
    struct maps_reader reader = {0};
    char text[256];
    bool goes_on = true;
    for (long got; goes_on && (got = MP_SYS(read, fd, text, sizeof text)) > 0;) {
        for (const char *letter = text; goes_on && letter < text + got; letter++) {
            if (*letter != '\n') {
                take_letter(&reader, *letter);
                continue;
            }
            const uint64_t *values = reader.values;
            goes_on = visit(
                &(struct mp_maps_line){values[START], values[END], values[OFFSET], values[INODE]},
                context);
            reader = (struct maps_reader){0};
        }
    }
    MP_SYS(close, fd);
    return true;
}
