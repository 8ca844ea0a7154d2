/* libmpga. Old link lines name it and no known program calls into it, so it has no symbols. */
typedef int a_source_file_must_declare_something;
