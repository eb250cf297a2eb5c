cut: "[… geri kalanı gösterilmiyor]"
no_file: "Önerinin tamamı buraya gönderilemedi. Konsolda veya `neuron approvals show --full` ile açın."

outcome.done: "Tamamlandı."
outcome.failed: "Başarısız oldu:"
outcome.asks_again: "Bir onay daha gerekiyor."

help: "Onayınızı bekleyen işleri size gönderirim. Düğmeleri kullanın ya da bir isteği evet veya hayır diye yanıtlayın."
stale: "Bu istek buradan yanıtlanamaz. Hiçbir işlem yapılmadı."
node_away: "Bu isteği tutan düğüm yanıt vermiyor. İstek hâlâ açık: daha sonra yeniden deneyin."
too_late: "Zaten kapandı: {status}. Başka bir işlem yapılmadı."
forwarded: "İletilen bir mesajla karar verilemez."
nothing_pending: "Bu yanıtı bekleyen bir istek yoktu. Hiçbir işlem yapılmadı."
ambiguous: "Hangi isteği kastettiğinizi anlayamadım. Düğmelerini kullanın ya da o mesajı yanıtlayın."
