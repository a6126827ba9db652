# Installing and packaging. None of it needs the network, and only installing may need root.

ROOT = $(DESTDIR)$(PREFIX)
COMPLETIONS := share/bash-completion/completions

# Runs the program, so it is no part of `all`, which may be built for another machine.
$(BUILD)/man/memprof.1: $(BUILD)/memprof scripts/make-man scripts/help-to-man.awk \
		$(wildcard docs/man/*.roff)
	$(RM) -r $(@D)
	scripts/make-man $< $(@D)

man: $(BUILD)/man/memprof.1

# install_into MODE, FOLDER, FILES
install_into = $(if $(3),install -D -m $(1) -t "$(ROOT)/$(2)" $(3))

# install_unit NAME, PLACE: the files in scripts/systemd name the default prefix.
install_unit = sed "s|/usr/local|$(PREFIX)|g" scripts/systemd/$(1) | \
	install -D -m 644 /dev/stdin "$(ROOT)/$(2)"

# The loader finds a bare LD_PRELOAD=libmemprof.so in /usr/local/lib only through its cache.
update_loader_cache = $(if $(DESTDIR),,$(if $(filter /usr /usr/%,$(PREFIX)), \
	[ "$$(id -u)" -ne 0 ] || PATH="$$PATH:/sbin" ldconfig))

# The man pages are made in place, so that `sudo make install` leaves nothing of root's in $(BUILD).
install: all
	$(call install_into,755,bin,$(BUILD)/memprof scripts/memprof-run)
	$(call install_into,644,lib,$(LIBRARIES))
	$(call install_into,644,include,include/memprof.h)
	$(call install_into,644,share/doc/memprof,$(wildcard README.md CHANGELOG.md LICENSE))
	$(call install_into,644,share/doc/memprof/docs,$(wildcard docs/*.md docs/*.png docs/*.svg))
	$(call install_unit,system.service,lib/systemd/system/memprof.service)
	$(call install_unit,user.service,lib/systemd/user/memprof.service)
	$(call install_unit,drop-in.conf,share/memprof/drop-in.conf)
	umask 022 && scripts/make-man $(BUILD)/memprof "$(ROOT)/share/man/man1"
	install -D -m 644 scripts/completion.bash "$(ROOT)/$(COMPLETIONS)/memprof"
	ln -sf memprof "$(ROOT)/$(COMPLETIONS)/memprof-run"
	$(update_loader_cache)

uninstall:
	$(RM) $(foreach file,bin/memprof bin/memprof-run lib/libmemprof.so lib/libmemprof-try.so \
		include/memprof.h \
		lib/systemd/system/memprof.service lib/systemd/user/memprof.service \
		share/man/man1/memprof.1 $(COMPLETIONS)/memprof $(COMPLETIONS)/memprof-run,"$(ROOT)/$(file)")
	$(RM) "$(ROOT)"/share/man/man1/memprof-*.1
	$(RM) -r "$(ROOT)/share/doc/memprof" "$(ROOT)/share/memprof"
	$(update_loader_cache)

deb: all
	@scripts/packages check deb
	$(RM) -r $(BUILD)/deb
	@$(MAKE) --no-print-directory -s install PREFIX=/usr DESTDIR=$(BUILD)/deb/debian/memprof
	scripts/make-deb $(BUILD)/deb $(VERSION) $(BUILD)

TARBALL := $(BUILD)/memprof-$(VERSION)-$(shell uname -m).tar.gz

$(BUILD)/launcher: scripts/launcher.c include/memprof_launcher.h | $(BUILD)/packages-found
	$(CC) $(COMMON_FLAGS) -O2 -static -o $@ $<

tarball: all $(BUILD)/launcher
	@scripts/packages check tarball
	$(RM) -r $(BUILD)/tarball
	@$(MAKE) --no-print-directory -s install PREFIX=/opt/memprof-$(VERSION) DESTDIR=$(BUILD)/tarball
	CC='$(CC)' scripts/make-tarball $(BUILD)/tarball/opt/memprof-$(VERSION) $(BUILD)/launcher $(TARBALL)

dist:
	@test -e .git || { echo "memprof: 'make dist' packs a git checkout; this is none" >&2; exit 1; }
	@git diff --quiet HEAD || echo "memprof: warning: uncommitted changes are left out" >&2
	@mkdir -p $(BUILD)
	git archive --prefix=memprof-$(VERSION)/ -o $(BUILD)/memprof-$(VERSION).tar.gz HEAD

.PHONY: man install uninstall deb tarball dist
