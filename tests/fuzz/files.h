/* The parts of files.c. Each plays one input, in the playpen. */
#ifndef TESTS_FUZZ_FILES_H
#define TESTS_FUZZ_FILES_H

/* kernel_texts.c */
void play_maps(void);
void play_routes(void);
void play_route_reply(void);
void play_thread_status(void);
void play_sysfs_file(void);

/* key_files.c */
void play_key_file(void);

/* view_paths.c */
void play_view_path(void);

/* bench.c */
void play_bench_options(void);
void play_bench_job(void);

#endif
