# Each case loads the profile main. upstream_test.go says where the lines come from.

- name: a child overrides a parent's variable and key, which keep their places
  profiles:
    main: |
      [main]
      include=site
      [variables]
      pages=64
      [bootloader]
      cmdline_audit=audit=0
      cmdline_log=loglevel=7
    site: |
      [variables]
      pages=8
      memory=hugepages=${pages}
      [bootloader]
      cmdline_log=loglevel=3
      cmdline_memory=${memory}
  line: loglevel=7 hugepages=64 audit=0

- name: parents load depth first and once, and an optional one may be missing
  profiles:
    main: |
      [main]
      include=left; -absent, right
      [bootloader]
      cmdline_main=main
    left: |
      [main]
      include=base
      [bootloader]
      cmdline_left=left
      cmdline_shared=shared=left
    right: |
      [main]
      include=base
      [bootloader]
      cmdline_right=right # a comment
    base: |
      [bootloader]
      cmdline_shared=shared=base
  line: shared=left left right main

- name: drop removes a parent's key, and replace the whole section
  profiles:
    main: |
      [main]
      include=site
      [bootloader]
      drop=cmdline_a
      cmdline_c=c=${undefined}
    site: |
      [main]
      include=base
      [bootloader]
      replace=true
      cmdline_a=a
      cmdline_b=b
    base: |
      [bootloader]
      cmdline_base=base
  line: b c=${undefined}

- name: CPU list functions
  profiles:
    main: |
      [variables]
      busy=2-5,^4,33,34
      [bootloader]
      cmdline_lists=packed=${f:cpulist_pack:${busy}} unpacked=${f:cpulist_unpack:${busy}}
      cmdline_masks=mask=${f:cpulist2hex:${busy}} back=${f:hex2cpulist:0x1a}
  line: packed=2-3,5,33-34 unpacked=2,3,5,33,34 mask=00000006,0000002c back=1,3,4
