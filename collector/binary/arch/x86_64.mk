# The libraries that the x86_64_* sources need.
ARCH_LIBS := -lZydis
