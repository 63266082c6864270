<!-- Runs the gateway as a Windows service through WinSW. UNTESTED on Windows. See docs/install.md. -->
<service>
  <id>fluesense</id>
  <name>Fluesense</name>
  <description>Fluesense soft-sensor gateway</description>
  <executable>C:\Fluesense\Scripts\python.exe</executable>
  <arguments>-m fluesense run C:\ProgramData\Fluesense\site.toml</arguments>
  <env name="ORT_DISABLE_TELEMETRY" value="1"/>
  <env name="PYTHONUTF8" value="1"/>
  <startmode>Automatic</startmode>
  <onfailure action="restart" delay="2 sec"/>
  <!-- WinSW sends Ctrl+C, on which the gateway writes a bad block to each PLC and saves its state. -->
  <stoptimeout>45 sec</stoptimeout>
  <logpath>C:\ProgramData\Fluesense\logs</logpath>
  <log mode="roll-by-size">
    <sizeThreshold>10240</sizeThreshold>
    <keepFiles>8</keepFiles>
  </log>
</service>
