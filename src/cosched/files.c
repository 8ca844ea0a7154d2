#include "cosched/files.h"

#include "core/system.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

int files_open_folder(int folder, const char *name)
{
    return (int)av_system_result(openat(folder, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

int files_write(int folder, const char *name, const char *text)
{
    const int fd = openat(folder, name, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    const int result = write(fd, text, strlen(text)) < 0 ? -errno : 0;
    close(fd);
    return result;
}

int files_write_number(int folder, const char *name, unsigned long number)
{
    char text[24];
    snprintf(text, sizeof text, "%lu", number);
    return files_write(folder, name, text);
}

int files_read(int folder, const char *name, char *text, size_t room)
{
    text[0] = '\0';
    const int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    const long length = av_system_result(read(fd, text, room - 1));
    close(fd);
    if (length < 0)
        return (int)length;
    text[length] = '\0';
    return 0;
}

FILE *files_open(int folder, const char *name)
{
    const int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (!file && fd >= 0)
        close(fd);
    return file;
}

DIR *files_list(int folder, const char *name)
{
    const int fd = files_open_folder(folder, name);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries && fd >= 0)
        close(fd);
    return entries;
}

pid_t files_next_id(FILE *list)
{
    char line[24];
    while (fgets(line, sizeof line, list)) {
        const long id = strtol(line, NULL, 10);
        if (id > 0) /* v2 lists a thread of another pid namespace as 0 */
            return (pid_t)id;
    }
    return 0;
}

bool files_has_word(const char *list, const char *word)
{
    while (*list != '\0') {
        const size_t length = strcspn(list, ", \n");
        if (length == strlen(word) && memcmp(list, word, length) == 0)
            return true;
        list += length + (list[length] != '\0');
    }
    return false;
}
