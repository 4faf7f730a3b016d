#include "commands/adopt/reconciler_flag.h"

#include <gtest/gtest.h>

namespace kubefront::adopt {
namespace {

constexpr const char* kListForm = "apiVersion: kubeadm.k8s.io/v1beta4\n";
constexpr const char* kMapForm = "apiVersion: kubeadm.k8s.io/v1beta3\n";

TEST(ReconcilerFlag, GoesInAndOutOfBothFormsAndLeavesTheRest) {
  for (const std::string& text :
       {std::string("apiServer:\n  extraArgs:\n  - name: profiling\n    value: \"false\"\n") +
            kListForm + "# ours\n",
        std::string("apiServer:\n  extraArgs:\n    profiling: \"false\"\n") + kMapForm}) {
    const std::string moved = with_reconciler(text, "none");
    EXPECT_EQ(reconciler_in(text), "");
    EXPECT_EQ(reconciler_in(moved), "none");
    EXPECT_EQ(with_reconciler(moved, "none"), moved);
    EXPECT_EQ(with_reconciler(moved, ""), text);
  }
}

TEST(ReconcilerFlag, IsAddedWhereThereIsNoArgumentYet) {
  for (const char* form : {kListForm, kMapForm}) {
    const std::string moved = with_reconciler(std::string("apiServer: {}\n") + form, "none");
    EXPECT_EQ(reconciler_in(moved), "none") << moved;
    EXPECT_EQ(reconciler_in(with_reconciler(moved, "")), "");
  }
}

TEST(ReconcilerFlag, ReplacesEveryEarlierValue) {
  const std::string text = std::string(kListForm) +
                           "apiServer:\n  extraArgs:\n"
                           "  - {name: endpoint-reconciler-type, value: none}\n"
                           "  - {name: endpoint-reconciler-type, value: lease}\n";
  EXPECT_EQ(reconciler_in(text), "lease");
  EXPECT_EQ(with_reconciler(text, "none").find("lease"), std::string::npos);
}

}  // namespace
}  // namespace kubefront::adopt
