<!-- Spark's own settings look in the local Maven repository first. Maven leaves POMs there without
     their jars, and Ivy then fails instead of looking further. -->
<ivysettings>
  <settings defaultResolver="central"/>
  <resolvers>
    <ibiblio name="central" m2compatible="true"/>
  </resolvers>
</ivysettings>
