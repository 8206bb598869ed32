// The only part that differs between the two builds of libnccl, beside the symbols that the linker hides.
extern const int kBuiltRelease;
const int kBuiltRelease = RELEASE;
