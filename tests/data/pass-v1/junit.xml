<?xml version="1.0" encoding="utf-8"?>
<testsuites name="kueue-conformance" tests="1" failures="0" errors="0" time="10.860">
  <testsuite id="0" name="Kubernetes 1.34.3" package="testsuite/Kubernetes 1.34.3" tests="1" errors="0" failures="0" hostname="localhost" timestamp="2026-12-30T09:31:28Z" time="0.933" skipped="0">
    <properties>
      <property name="target" value="reference"/>
      <property name="target version" value="0.1.0"/>
      <property name="tolerated defects" value="none"/>
      <property name="suite" value="0.1.0 sha256:9f3396bc54754c8f468618dc2b523571a2cf22ff1b5e6553e369f837d47776f3"/>
      <property name="command" value="kueue-conformance run sample.feature --keep --lanes 1 --out pass"/>
    </properties>
    <testcase name="runs: Runs" time="0.933" classname="features.Sample"/>
  </testsuite>
</testsuites>
