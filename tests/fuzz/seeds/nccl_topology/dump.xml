<system version="1">
<cpu numaid="0" affinity="00000000,0000000f">
<pci busid="ffff:ff:01.0" class="0x060400">
<pci busid="0000:01:00.0" class="0x030200" vendor="0x10de"><gpu><nvlink target="0000:02:00.0" count="4" tclass="0x030200"/><nvlink target="0" count="2" tclass="0x068000"/></gpu></pci>
<pci busid="0000:03:00.0" class="0x020700"><nic><net name="a+b" port="1" speed="200000"/><net name="a" port="2"/></nic></pci>
</pci>
</cpu>
<cpu numaid="1" affinity="f0"><pci busid="0000:02:00.0" class="0x030200"><gpu><xgmi count="2" tclass="0x068000"/></gpu></pci></cpu>
<cpu numaid="-1"><pci busid="0000:04:00.0" class="0x020000" vendor="0x1d0f" device="0xefa0"/></cpu>
</system>
