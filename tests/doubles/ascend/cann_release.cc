// The only part that differs between the two layouts, beside the symbols that the linker hides.
extern const bool kSplitLayout;
const bool kSplitLayout = SPLIT_LAYOUT;
