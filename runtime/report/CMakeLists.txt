rankbind_add_module(report
  SOURCES audit_report.cpp
          explanation.cpp exports.cpp json.cpp picture.cpp svg.cpp table.cpp text_reports.cpp
  PUBLIC rankbind_audit
  PRIVATE rankbind_network nlohmann_json::nlohmann_json pugixml::pugixml)
