/* Puts a file into the program, with a null byte after it. mk/build.mk lists it as a dependency. */
#ifndef MEMSHIM_TOOL_EMBED_H
#define MEMSHIM_TOOL_EMBED_H

#define EMBED(name, path)                                                                    \
    __asm__(".pushsection .rodata\n.balign 16\n.local " #name "\n" #name ": .incbin \"" path \
            "\"\n.byte 0\n.popsection");                                                     \
    extern const char name[] __attribute__((visibility("hidden")))

#endif
